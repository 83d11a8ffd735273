"""Pins a release: `python -m tests.compat.record COMMIT` writes `tests/compat/COMMIT/`.

The commit's own code, taken from git, writes and answers everything. Only `commands.toml` and
`formats.toml` are written by hand. First add what the release brings to `sample.py` and to the
modules that call it. The tests never run this script, and a folder never changes once it is in git.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import swaw_async
from tests.compat import outcomes
from tests.compat.command_fields import host_fields, printed_fields, stored_fields
from tests.compat.mcp_tools import mcp_surface
from tests.compat.python_api import describe_api
from tests.compat.releases import Release
from tests.compat.route_fields import route_fields
from tests.compat.sample import succeed, write_sample
from tests.support import Project

_HERE = Path(__file__).parent
# A mounted archive is stored by its absolute path, so that must tell nothing of the machine.
_STAGE = Path("/tmp/swaw-release")
_KILLED_AT_RENAME = """
import os, runpy, signal, sys
ending = sys.argv.pop(1)
def kill(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(ending):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
runpy.run_module("swaw_async", run_name="__main__")
"""


def _kill_at_rename(project, ending, *words):
    """Runs swaw, and kills it as it is about to rename something to a path with this ending."""
    command = [sys.executable, "-c", _KILLED_AT_RENAME, ending, *words]
    ended = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True)
    assert ended.returncode == -signal.SIGKILL, ended.stderr


def _write_stored(project):
    """Adds the formats that are only printed, or only left by a process that is killed."""
    for name, words in (
        ("simulation.json", ("simulate", "core/ci")),
        ("atom-graph.json", ("atoms", "graph", "compiled")),
    ):
        project.write(name, succeed(project, *words, "--json").stdout)
    compile_words = ("atoms", "compile", "corpus", "-o", "half-compiled")
    _kill_at_rename(project, "half-compiled/@ship/term-artifact", *compile_words)
    receiver = Project(_STAGE / "half-unpacked")
    _kill_at_rename(receiver, "map/core/tools", "unpack", "../project/tools.pack", "--yes")


def _without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _archive(release):
    telling = {socket.gethostname(), sys.prefix, str(Path.home()) + "/", str(Path.cwd())}
    for file in filter(Path.is_file, _STAGE.rglob("*")):
        # A short host name, such as `vm`, turns up in other text by chance.
        found = [one for one in telling if len(one) > 4 and one.encode() in file.read_bytes()]
        assert not found, f"{file} holds {found}"
    with tarfile.open(release.archive, "w:gz") as archive:
        for directory in sorted(_STAGE.iterdir()):
            archive.add(directory, directory.name, filter=_without_owner)


def _record(release):
    def write(name, document):
        text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
        (release.folder / name).write_text(text, encoding="utf-8")

    _STAGE.mkdir()
    try:
        with contextlib.closing(Project(_STAGE / "project", create=False)) as project:
            runs = write_sample(project)
            write("stored-fields.json", stored_fields(project))
            _write_stored(project)
        _archive(release)
    finally:
        shutil.rmtree(_STAGE)
    for run in runs.values():
        with tempfile.TemporaryDirectory() as copy, release.project(copy) as project:
            run["show"] = outcomes.shown(project, run)
            run |= {how: outcomes.run_again(project, run, how) for how in ("resume", "replay")}
    write("runs.json", runs)
    for name, observe in (
        ("command-fields.json", printed_fields),
        ("host-fields.json", host_fields),
        ("route-fields.json", route_fields),
        ("mcp-tools.json", mcp_surface),
        ("python-api.json", describe_api),
    ):
        with (
            tempfile.TemporaryDirectory() as copy,
            release.project(copy, with_cache=False) as project,
        ):
            write(name, observe(project))


def _record_with_code_of(commit):
    """Runs this script again, in a copy of the commit that has today's `tests/compat`."""
    (folder := _HERE / commit).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as checkout:
        tree = subprocess.check_output(["git", "archive", commit], cwd=_HERE.parent.parent)
        subprocess.run(["tar", "-x", "-C", checkout], input=tree, check=True)
        shutil.copytree(_HERE, Path(checkout, "tests/compat"), dirs_exist_ok=True)
        command = [sys.executable, "-m", "tests.compat.record", commit, str(folder)]
        environment = {"PATH": os.defpath, "PYTHONPATH": checkout, "LC_ALL": "C.UTF-8"}
        subprocess.run(command, cwd=checkout, env=environment, umask=0o022, check=True)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        _record_with_code_of(sys.argv[1])
    elif len(sys.argv) == 3 and Path(swaw_async.__file__).is_relative_to(Path.cwd()):
        _record(Release(Path(sys.argv[2])))
    else:
        sys.exit(__doc__)
