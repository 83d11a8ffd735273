"""Reads in a DataHome, refusing links, names in the wrong case and files that are too large."""

import os
import stat
import sys

from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.text import INVALID
from swaw_async.system.files import O_BINARY, is_desktop_clutter, is_link, status_of

# Without O_NONBLOCK, a FIFO in a file's place would hang the call.
_READ = os.O_RDONLY | O_BINARY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_FIRST_READ = 16 * 1024
MAY_IGNORE_CASE = sys.platform != "linux"
NOTES = ("README.md", "AGENTS.md")


def link_problem(path: str, *nodes: str) -> Problem:
    message = "links and reparse points are not followed here; put the real thing in its place"
    return Problem("link", message, nodes, path)


class Spellings:
    """How names are really written, whatever their letter case. It lists each directory once."""

    def __init__(self) -> None:
        self._by_directory: dict[str, dict[str, str]] = {}

    def of_last_name(self, path: str) -> str | None:
        parent, name = os.path.split(path)
        if sys.platform == "win32":
            return os.path.basename(os.path.realpath(path)) if os.path.lexists(path) else None
        if parent not in self._by_directory:
            try:
                names = os.listdir(parent)
            except (FileNotFoundError, NotADirectoryError):
                return None
            as_written = {one: one for one in names}
            self._by_directory[parent] = {one.lower(): one for one in names} | as_written
        return self._by_directory[parent].get(name)


def is_plain_directory(path: str, spellings: Spellings | None = None) -> bool:
    """Whether a directory is there. A link, or its name in another letter case, is refused."""
    status = status_of(path)
    if status is not None and is_link(status):
        raise Refusal(link_problem(path))
    if status is None or MAY_IGNORE_CASE:
        parent, name = os.path.split(path)
        spelling = (spellings or Spellings()).of_last_name(path)
        if spelling is not None and spelling != name:
            message = f"the name is in the wrong letter case; rename it to {name!r}"
            raise refuse("invalid-name", message, file=os.path.join(parent, spelling))
    return status is not None and stat.S_ISDIR(status.st_mode)


def is_leftover(entry: os.DirEntry[str]) -> bool:
    """Whether this is a note, or something that an editor or a system left behind."""
    name = entry.name
    if name.startswith(".#"):  # Emacs locks a file with a dangling link.
        return True
    if name == ".node-facet" or not entry.is_file(follow_symlinks=False):
        return False
    is_an_editors = name[0] == "." or name[-1] == "~" or name[0] == name[-1] == "#"
    return is_an_editors or name in NOTES or bool(is_desktop_clutter(name))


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
