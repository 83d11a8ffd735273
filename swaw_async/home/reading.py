"""Reads in a DataHome, refusing links, names in the wrong case and files that are too large."""

import os
import stat
import sys

from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.text import INVALID
from swaw_async.system.files import O_BINARY, is_link, status_of

# Without O_NONBLOCK, a FIFO in a file's place would hang the call.
_READ = os.O_RDONLY | O_BINARY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_FIRST_READ = 16 * 1024
NOTES = ("README.md", "AGENTS.md")
_LEFTOVERS = frozenset((*NOTES, "Thumbs.db", "desktop.ini", "Desktop.ini"))


def link_problem(path: str, *nodes: str) -> Problem:
    message = "links and reparse points are not followed here; put the real thing in its place"
    return Problem("link", message, nodes, path)


def is_plain_directory(path: str) -> bool:
    """Whether a directory is there. A link, or its name in another letter case, is refused."""
    status = status_of(path)
    if status is not None and is_link(status):
        raise Refusal(link_problem(path))
    if status is None or sys.platform != "linux":
        parent, name = os.path.split(path)
        spelling = _spelling_on_disk(path)
        if spelling is not None and spelling != name:
            message = f"the name is in the wrong letter case; rename it to {name!r}"
            raise refuse("invalid-name", message, file=os.path.join(parent, spelling))
    return status is not None and stat.S_ISDIR(status.st_mode)


def _spelling_on_disk(path: str) -> str | None:
    """How the last name of a path is really written, in whatever letter case."""
    parent, name = os.path.split(path)
    if sys.platform == "win32":
        return os.path.basename(os.path.realpath(path)) if os.path.lexists(path) else None
    try:
        names = os.listdir(parent)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return name if name in names else next((one for one in names if one.lower() == name), None)


def is_leftover(entry: os.DirEntry[str]) -> bool:
    """Whether this is a note, or something that an editor or a system left behind."""
    name = entry.name
    if name.startswith(".#"):  # Emacs locks a file with a dangling link.
        return True
    if name == ".node-facet" or not entry.is_file(follow_symlinks=False):
        return False
    return name in _LEFTOVERS or name[0] == "." or name[-1] == "~" or name[0] == name[-1] == "#"


def read_bounded(path: str, limit: int, code: str = INVALID) -> bytes:
    descriptor = os.open(path, _READ)
    try:
        raw = os.read(descriptor, _FIRST_READ)
        if len(raw) == _FIRST_READ:
            while len(raw) <= limit and (more := os.read(descriptor, limit + 1 - len(raw))):
                raw += more
    finally:
        os.close(descriptor)
    if len(raw) > limit:
        raise refuse(code, f"the file is larger than {limit // 1024:,} KiB; shorten it", file=path)
    return raw
