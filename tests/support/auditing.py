"""Ways to audit a project and to follow its findings."""

import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w


def _can_trace():
    if sys.platform != "linux" or not shutil.which("strace"):
        return False
    return "TracerPid:\t0\n" in Path("/proc/self/status").read_text()


needs_strace = pytest.mark.skipif(not _can_trace(), reason="needs strace, and not to be traced")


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
