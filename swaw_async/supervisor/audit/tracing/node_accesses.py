"""Gathers the accesses of one attempt, and says at its end what became of the files it wrote."""

import os
import stat
from collections.abc import Callable

from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access, AccessLog

_MOST_IN_MEMORY = 10_000
# A file's times come from a clock that may lag by this much.
_LONGEST_TICK_NS = 10_000_000
_OUTCOMES = kind.LEFT | kind.LEFT_EMPTY | kind.TEMPORARY | kind.VANISHED


class NodeAccesses:
    def __init__(self, log: AccessLog, node: int, is_audited: Callable[[Access], bool]) -> None:
        self._log, self._node, self._is_audited = log, node, is_audited
        self._recent: dict[str, tuple[int, float]] = {}

    def note(self, path: str | None, kinds: int, at: float) -> None:
        if path is None:
            return
        before, first_at = self._recent.get(path, (0, at))
        if before & kind.OWN:
            kinds &= ~kind.READ
        self._recent[path] = before | kinds, first_at
        if len(self._recent) > _MOST_IN_MEMORY:
            self._store()

    def kinds(self, path: str) -> int:
        return self._recent.get(path, (0, 0))[0] | self._log.kinds(self._node, path)

    def _store(self) -> None:
        recent = (Access(self._node, path, *rest) for path, rest in self._recent.items())
        self._log.add(filter(self._is_audited, recent))
        self._recent.clear()

    def finish(self, began_ns: int) -> None:
        self._store()
        for access in self._log.of_node(self._node, kind.CHANGED):
            self._log.set_kinds(access, _in_the_end(access, began_ns))


def _status(path: str) -> os.stat_result | None:
    """That of what a link leads to, or of the link itself if it leads nowhere."""
    try:
        return os.stat(path) if os.path.exists(path) else os.lstat(path)
    except OSError:
        return None


def _in_the_end(access: Access, began_ns: int) -> int:
    """The kinds of an access with its outcome. There are none if it can affect no other node."""
    kinds, status = access.kinds & ~_OUTCOMES, _status(access.path)
    if status is None:
        if not kinds & kind.OWN or kinds & kind.READ:
            return kinds | kind.REMOVED  # It was there before.
        may_be_shared = kinds & kind.WROTE and not kinds & kind.CREATED_EXCLUSIVELY
        vanished = 0 if kinds & (kind.REMOVED | kind.TRIED_TO_REMOVE) else kind.VANISHED
        return vanished | (kinds | kind.TEMPORARY if may_be_shared else 0)
    if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
        return 0  # Nodes meet at a FIFO on purpose, and a device holds nothing.
    is_empty = stat.S_ISREG(status.st_mode) and not status.st_size
    if kinds & kind.OPENED_FOR_UPDATE:
        if is_empty:
            return 0  # It is a lock.
        if status.st_mtime_ns >= max(began_ns, access.at * 1e9 - _LONGEST_TICK_NS):
            kinds |= kind.WROTE
        elif not kinds & kind.WROTE:
            return kinds & ~kind.OPENED_FOR_UPDATE | kind.READ
    if not kinds & kind.WROTE:
        return kinds
    return kinds | kind.LEFT | (kind.LEFT_EMPTY if is_empty else 0)
