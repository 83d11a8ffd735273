"""Learns from Linux what happens to files: what changes, what leaves, and what is read."""

import contextlib
import errno
import functools
import os
import struct
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

_ACCESS, _MODIFY, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x1, 0x2, 0x40, 0x80, 0x100, 0x200
_OVERFLOW, _ADD_TO_MASK, _IS_DIRECTORY = 0x4000, 0x20000000, 0x40000000
_ATTRIBUTES, _CLOSE_WRITE, _MOVE_SELF = 0x4, 0x8, 0x800
_HEADER = struct.Struct("iIII")
_EMPTYING_SECONDS = 0.05


def _open_queue() -> tuple[Any, int]:
    """The C library, and the descriptor of a new queue."""
    if sys.platform == "linux":
        import ctypes

        library = ctypes.CDLL(None, use_errno=True)
        descriptor = library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if descriptor < 0:
            raise OSError("no inotify queue is left; raise fs.inotify.max_user_instances")
        return library, descriptor
    raise OSError("there is no inotify")


def _read_events(descriptor: int) -> Iterator[tuple[int, int, int, str]]:
    """The watch number, mask, number of the move and name of each event that is queued."""
    with contextlib.suppress(BlockingIOError):
        while events := os.read(descriptor, 64 * 1024):
            start = 0
            while start < len(events):
                number, mask, move, length = _HEADER.unpack_from(events, start)
                start += _HEADER.size + length
                yield number, mask, move, os.fsdecode(events[start - length : start].rstrip(b"\0"))


class _Queue:
    """The inotify queue that all Runs of this process share. A user has few; closing is slow."""

    library: Any
    descriptor: int
    # For each watch number, who wants its events, and the path by which they know it.
    watchers: "dict[int, dict[_Watch, str]]"
    is_being_emptied: bool

    def __init__(self) -> None:
        self.library, self.descriptor = _open_queue()
        self.watchers, self.is_being_emptied = {}, False

    def keep_empty(self) -> None:
        """Delivers events for as long as anyone watches, so that the queue does not overflow."""
        while True:
            time.sleep(_EMPTYING_SECONDS)
            with _lock:
                self.deliver()
                if not self.watchers:
                    self.is_being_emptied = False
                    return

    def deliver(self) -> None:
        """Hands the queued events to their watchers."""
        for event in _read_events(self.descriptor):
            self._deliver_one(*event)

    def _deliver_one(self, number: int, mask: int, move: int, name: str) -> None:
        if mask & _OVERFLOW:
            for watchers in self.watchers.values():
                for watch in watchers:
                    watch.is_complete = False
        for watch, path in self.watchers.get(number, {}).items():
            if mask & watch.EVENTS:
                watch.note(path, name, mask, move)


_queue = functools.cache(_Queue)
_lock = threading.Lock()


class _Watch:
    """Watches files and directories, but not the directories beneath, until it is closed."""

    EVENTS: ClassVar[int]

    def __init__(self, paths: Iterable[str]) -> None:
        # False if something may have gone unseen, as on another system or past a limit.
        self.is_complete = True
        self._numbers: set[int] = set()
        try:
            with _lock:
                self._start(_queue(), paths)
        except OSError:
            self.is_complete = False
            self.close()  # The user's other programs need watches too.

    def _start(self, queue: _Queue, paths: Iterable[str]) -> None:
        queue.deliver()  # What happened until now is only for the other watchers.
        for path in paths:
            request = os.fsencode(path), self.EVENTS | _ADD_TO_MASK
            number = queue.library.inotify_add_watch(queue.descriptor, *request)
            if number < 0:
                raise OSError(f"cannot watch {path}")
            queue.watchers.setdefault(number, {})[self] = path
            self._numbers.add(number)
        if not queue.is_being_emptied:
            queue.is_being_emptied = True
            threading.Thread(target=queue.keep_empty, name="swaw-inotify", daemon=True).start()

    def note(self, path: str, name: str, mask: int, move: int) -> None:
        raise NotImplementedError

    def close(self) -> None:
        if not self._numbers:
            return
        with _lock:
            queue = _queue()
            queue.deliver()
            while self._numbers:
                number = self._numbers.pop()
                del queue.watchers[number][self]
                if not queue.watchers[number]:
                    del queue.watchers[number]
                    queue.library.inotify_rm_watch(queue.descriptor, number)


class Removal(NamedTuple):
    directory: str
    name: str
    is_directory: bool
    # It only got another name in the same directory.
    was_renamed: bool = False


class RemovalWatch(_Watch):
    EVENTS = _MOVED_FROM | _MOVED_TO | _DELETE

    def __init__(self, directories: Iterable[str]) -> None:
        self._deleted: set[Removal] = set()
        self._moved: dict[int, Removal] = {}
        super().__init__(directories)

    def note(self, path: str, name: str, mask: int, move: int) -> None:
        removal = Removal(path, name, bool(mask & _IS_DIRECTORY))
        if mask & _DELETE:
            self._deleted.add(removal)
        elif mask & _MOVED_FROM:
            self._moved[move] = removal
        elif move in self._moved and self._moved[move].directory == path:
            self._moved[move] = self._moved[move]._replace(was_renamed=True)

    def removals(self) -> list[Removal]:
        """Ends the watch, and returns what it saw."""
        self.close()
        return sorted((*self._deleted, *self._moved.values()))


class ReadWatch(_Watch):
    EVENTS = _ACCESS | _MODIFY | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE

    def __init__(self, paths: Iterable[str]) -> None:
        self._first_events: dict[tuple[str, str], int] = {}
        super().__init__(paths)

    def note(self, path: str, name: str, mask: int, move: int) -> None:
        if not mask & _IS_DIRECTORY:
            self._first_events.setdefault((path, name), mask)

    def read_first(self) -> set[str]:
        """Ends the watch. Returns the files that were read or moved before any write to them."""
        self.close()
        read = (
            place for place, mask in self._first_events.items() if mask & (_ACCESS | _MOVED_FROM)
        )
        return {os.path.join(path, name) if name else path for path, name in read}


class ChangeQueue:
    """Says where to look for changes. Its `descriptor` is readable while there is such a place."""

    _EVENTS = (
        _MODIFY | _CLOSE_WRITE | _ATTRIBUTES | _CREATE | _DELETE | _MOVED_FROM | _MOVED_TO
    ) | _MOVE_SELF

    def __init__(self) -> None:
        self._library, self.descriptor = _open_queue()
        self._paths: dict[int, set[str]] = {}
        self._numbers: dict[str, int] = {}

    def add(self, path: str) -> None:
        """Watches a file, or the names in a directory. What is gone or closed to us is left out."""
        import ctypes

        number = self._library.inotify_add_watch(self.descriptor, os.fsencode(path), self._EVENTS)
        if number < 0 and ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
            raise OSError("no inotify watch is left; raise fs.inotify.max_user_watches")
        if number >= 0 and self._numbers.get(path) != number:
            self.remove(path)
            self._numbers[path] = number
            self._paths.setdefault(number, set()).add(path)

    def remove(self, path: str) -> None:
        if (number := self._numbers.pop(path, None)) is not None:
            self._paths[number].remove(path)
            if not self._paths[number]:
                del self._paths[number]
                self._library.inotify_rm_watch(self.descriptor, number)

    def remove_all(self) -> None:
        for path in list(self._numbers):
            self.remove(path)

    def take(self) -> set[str] | None:
        """The paths that may have changed, or None if there were too many to keep."""
        events = list(_read_events(self.descriptor))
        if any(mask & _OVERFLOW for _, mask, _, _ in events):
            return None
        return {
            os.path.join(path, name) if name else path
            for number, _, _, name in events
            for path in self._paths.get(number, ())
        }

    def close(self) -> None:
        os.close(self.descriptor)
