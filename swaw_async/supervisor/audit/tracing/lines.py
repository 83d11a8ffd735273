"""Reads strace's output, in whatever pieces it comes, as system calls."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

# The name of a call that stands for the end of a process.
ENDED = "+++"
_UNFINISHED = " <unfinished ...>"
_LINE = re.compile(r"(\d+) +(\d+\.\d+) (.*)")
# A descriptor with its path, a name, or both. strace escapes `<` and `>` in the former.
_PATH = (
    r'(?:(AT_FDCWD|-?\d+(?=<|, "))(?:<([^>]*)>)?(?:\(deleted\))?(?:, )?)?'
    r'(?:"((?:[^"\\]++|\\.)*+)"(?:, )?)?'
)
_CALL = re.compile(rf"(\w+)\({_PATH}{_PATH}(.*?) += (.*)")
_RESUMED = re.compile(r"<\.\.\. \w+ resumed>(.*)")
# A thread's execve ends under the number of its process, with a result that means nothing.
_EXECVE_OF_A_THREAD = re.compile(r" <pid changed to \d+ \.\.\.>$")
_SUPERSEDED = re.compile(r"\+\+\+ superseded by execve in pid (\d+)")
_OPENED = re.compile(r"\d+<(/[^>]*)>")


class PathArgument(NamedTuple):
    """A name, and the directory that it starts from. Either may be absent."""

    is_from_cwd: bool
    directory: str | None
    name: str | None


class Call(NamedTuple):
    """`details` are the arguments after the paths."""

    pid: int
    at: float
    name: str
    paths: tuple[PathArgument, ...] = ()
    details: str = ""
    result: str = ""

    @property
    def has_succeeded(self) -> bool:
        return self.result[:1].isdigit()

    @property
    def opened_path(self) -> str | None:
        """The real path of the descriptor that the call has returned."""
        found = _OPENED.match(self.result)
        return _unescaped(found[1]) if found else None


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    return os.fsdecode(text.encode("latin-1").decode("unicode_escape").encode("latin-1"))


def _path_argument(descriptor: str | None, directory: str | None, name: str | None) -> PathArgument:
    is_from_cwd = descriptor in (None, "AT_FDCWD")
    return PathArgument(is_from_cwd, directory and _unescaped(directory), name and _unescaped(name))


class TraceLines:
    """It keeps only the last piece of a line, and the calls that have not returned yet."""

    def __init__(self) -> None:
        self._rest = ""
        self._unfinished: dict[int, str] = {}

    def feed(self, data: bytes) -> Iterator[Call]:
        *lines, self._rest = (self._rest + data.decode("latin-1")).split("\n")
        for line in lines:
            found = _LINE.match(line)
            if found and (call := self._call(int(found[1]), float(found[2]), found[3])):
                yield call

    def _call(self, pid: int, at: float, text: str) -> Call | None:
        if text.endswith(_UNFINISHED):
            self._unfinished[pid] = text.removesuffix(_UNFINISHED)
            return None
        if text.endswith("...>"):
            text = _EXECVE_OF_A_THREAD.sub(") = 0", text)
        elif resumed := _RESUMED.match(text):
            text = self._unfinished.pop(pid, "") + resumed[1]
        elif text.startswith(ENDED):
            self._unfinished.pop(pid, None)
            if not (superseded := _SUPERSEDED.match(text)):
                return Call(pid, at, ENDED)
            text = self._unfinished.pop(int(superseded[1]), "") + ") = 0"
        if not (found := _CALL.match(text)):
            return None
        paths = _path_argument(*found.group(2, 3, 4)), _path_argument(*found.group(5, 6, 7))
        return Call(pid, at, found[1], paths, found[8], found[9])
