"""Ways to audit a project and to follow its findings."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w

_HAS_STRACE = sys.platform == "linux" and bool(shutil.which("strace"))
# A process has one tracer. In a PID namespace, /proc does not tell of one outside it.
IS_TRACED = _HAS_STRACE and bool(subprocess.run(["strace", "true"], capture_output=True).returncode)
needs_strace = pytest.mark.skipif(
    IS_TRACED or not _HAS_STRACE, reason="needs strace, and not to be traced"
)


def write_tasks(project, top=None, **tasks):
    project.write("swaw.toml", tomli_w.dumps({**(top or {}), "tasks": tasks}))


def cached(run, sources=(), outputs=(), **keys):
    return {"run": run, "sources": list(sources), "outputs": list(outputs), **keys}


def audit(project, *words, **options):
    """The findings of a call, whose exit code is checked against them."""
    result = project.call(*words, "--audit", "--json", **options)
    assert "audit" in result.json, result.err
    findings, counts = result.json["audit"]["findings"], result.json["counts"]
    has_errors = any(one["severity"] == "error" for one in findings)
    assert bool(result.code) == bool(has_errors or counts["failed"]), result.err
    return findings


def assert_clean(project, *words, **options):
    assert audit(project, *words, **options) == []
    assert project.record()["result"]["exitCode"] == 0, project.call("runs", "logs", "last").out


def lines_of(finding):
    """The TOML that a finding asks for."""
    return tomllib.loads(finding["message"].partition("\n")[2])


def brief(findings):
    """Each finding's code, ids without `core/`, and lines."""
    return [
        (one["code"], *(name.removeprefix("core/") for name in one["ids"]), lines_of(one))
        for one in findings
    ]


def follow(findings):
    """Writes the lines of findings into their files, as the user is told to."""
    for finding in findings:
        file, message, lines = Path(finding["file"]), finding["message"], lines_of(finding)
        document = table = tomllib.loads(file.read_text()) if file.exists() else {}
        if file.name == "swaw.toml" and "at the top" not in message:
            name = message.partition("\n")[0].rpartition("the task ")[2].split()[0].rstrip(":")
            if isinstance(document["tasks"][name], str):
                document["tasks"][name] = {"run": document["tasks"][name]}
            table = document["tasks"][name]
        if "add to the table outputs" in message:
            table = table["outputs"]
        table.update(lines)
        file.write_text(tomli_w.dumps(document))
