"""Learns which names leave some directories, from Linux's inotify."""

import contextlib
import functools
import os
import struct
import sys
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

_MOVED_FROM, _MOVED_TO, _DELETE = 0x40, 0x80, 0x200
_OVERFLOW, _IS_DIRECTORY = 0x4000, 0x40000000
_HEADER = struct.Struct("iIII")


class Removal(NamedTuple):
    directory: str
    name: str
    is_directory: bool
    # It only got another name in the same directory.
    was_renamed: bool = False


class _Inotify:
    """The one inotify queue of this process. A user may have few, and closing one is slow."""

    library: Any
    descriptor: int
    # For each watch number, who wants its events, and the path by which they know it.
    watchers: "dict[int, dict[RemovalWatch, str]]"

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise OSError("there is no inotify")
        import ctypes

        self.library = ctypes.CDLL(None)
        self.descriptor = self.library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            raise OSError("no inotify queue is left")
        self.watchers = {}

    def deliver(self) -> None:
        """Hands the queued events to their watchers."""
        with contextlib.suppress(BlockingIOError):
            while events := os.read(self.descriptor, 64 * 1024):
                start = 0
                while start < len(events):
                    number, mask, move, length = _HEADER.unpack_from(events, start)
                    start += _HEADER.size + length
                    name = os.fsdecode(events[start - length : start].rstrip(b"\0"))
                    self._deliver_one(number, mask, move, name)

    def _deliver_one(self, number: int, mask: int, move: int, name: str) -> None:
        if mask & _OVERFLOW:
            for watchers in self.watchers.values():
                for watch in watchers:
                    watch.is_complete = False
        for watch, directory in self.watchers.get(number, {}).items():
            watch.note(mask, move, Removal(directory, name, bool(mask & _IS_DIRECTORY)))


_inotify = functools.cache(_Inotify)
_lock = threading.Lock()


class RemovalWatch:
    """Watches directories, but not those beneath them, until it is closed."""

    def __init__(self, directories: Iterable[str]) -> None:
        # False if a removal may have gone unseen, as on another system or past a limit.
        self.is_complete = True
        self._numbers: set[int] = set()
        self._deleted: list[Removal] = []
        self._moved: dict[int, Removal] = {}
        with _lock:
            try:
                self._start(_inotify(), directories)
            except OSError:
                self.is_complete = False
        if not self.is_complete:
            self.close()  # The user's other programs need watches too.

    def _start(self, inotify: _Inotify, directories: Iterable[str]) -> None:
        inotify.deliver()  # What happened until now is only for the other watchers.
        for directory in directories:
            request = os.fsencode(directory), _MOVED_FROM | _MOVED_TO | _DELETE
            number = inotify.library.inotify_add_watch(inotify.descriptor, *request)
            if number < 0:
                raise OSError(f"cannot watch {directory}")
            inotify.watchers.setdefault(number, {})[self] = directory
            self._numbers.add(number)

    def note(self, mask: int, move: int, event: Removal) -> None:
        if mask & _DELETE:
            self._deleted.append(event)
        elif mask & _MOVED_FROM:
            self._moved[move] = event
        elif move in self._moved and self._moved[move].directory == event.directory:
            self._moved[move] = self._moved[move]._replace(was_renamed=True)

    def close(self) -> list[Removal]:
        """Ends the watch, and returns what it saw."""
        with _lock:
            if self._numbers:
                inotify = _inotify()
                inotify.deliver()
            while self._numbers:
                number = self._numbers.pop()
                del inotify.watchers[number][self]
                if not inotify.watchers[number]:
                    del inotify.watchers[number]
                    inotify.library.inotify_rm_watch(inotify.descriptor, number)
        return [*self._deleted, *self._moved.values()]
