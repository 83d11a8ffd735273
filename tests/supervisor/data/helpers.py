"""What the tests of the cache and of resume share."""

import os

from tests.support import states


def entries(project):
    return sorted((project.home / "admin/cache/entries").glob("[!.]*"))


def blobs(project):
    return sorted((project.home / "admin/cache/blobs").glob("[!.]*"))


def misses(project):
    return project.call("runs", "show", "last", "--json").json.get("cacheMisses", {})


def cached(project, script="echo data > out", node="core/c", **flow):
    flow = {"outputs": {"out": "out"}, "cache": True} | flow
    project.sh(node, f"echo ran >> $P/log; {script}", **flow)


def in_project(project, script, collect="dist", node="core/c", **flow):
    """A cached node that works in the project, reads `src`, and collects one output."""
    flow = {"sources": "src", "cache": True, "outputs": {"out": {"collect": collect}}} | flow
    project.exec(node, "-C", ".", "sh", "-c", script, **flow)


def state(project, *words, **options):
    return states(project.tree("core/c/.tree", *words, **options))["c"]


def is_hit(project, *words, **options):
    found = state(project, *words, **options)
    assert found in ("succeeded", "succeeded/cached")
    return found == "succeeded/cached"


def resume(project, *words, **options):
    """The state of each node of the resumed Run, and why earlier successes ran again."""
    result = project.call("runs", "resume", "last", "--json", *words, **options)
    again = project.call("runs", "show", "last", "--json").json.get("ranAgain", {})
    return states(result.json["nodes"]), again


def texts(directory):
    """The text of each file beneath a directory."""
    found = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text().strip() for path in found}


def program(project, path, script):
    """Writes a script, and returns the variables that put its directory first on PATH."""
    file = project.write(path, f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    return {"PATH": f"{file.parent}{os.pathsep}{project.env['PATH']}"}


def disk_use(directory):
    """The bytes allocated beneath a directory, with each inode counted once."""
    statuses = (path.lstat() for path in directory.rglob("*"))
    return sum({status.st_ino: status.st_blocks * 512 for status in statuses}.values())
