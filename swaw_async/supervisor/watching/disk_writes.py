"""Finds the changes that the Runs cannot have made, although they print. All of it blocks.

Linux counts for each process the bytes that it causes to go to a disk, and pipes and sockets add
nothing to them. Nor does a write to a page that is already waiting for the disk. So the count only
speaks for a new file, and for one that was flushed after its last change.
"""

import collections
import contextlib
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterable

from swaw_async.supervisor.watching.evidence import CLOCK_SECONDS, Counts, is_small_file
from swaw_async.system.files import status_of

# A change of branch may touch thousands of files, and a user edits few.
_MOST_FLUSHED = 100


class DiskWrites:
    def __init__(self, scratch: str) -> None:
        self._device = _counting_device(scratch)
        self._count: object = None
        self._same_since = math.inf
        self._is_known = False
        self._to_flush: collections.deque[str] = collections.deque(maxlen=_MOST_FLUSHED)
        # For each file that has changed: its inode then, and when it was flushed after that.
        self._flushed: dict[str, tuple[int, float]] = {}

    def note_counts(self, counts: Counts | None) -> None:
        self._is_known = counts is not None
        if counts is not None and counts.of_disk_writes != self._count:
            self._count, self._same_since = counts.of_disk_writes, time.time()

    def note_changes(self, paths: Iterable[str]) -> None:
        for path in paths if self._device is not None else ():
            if status := status_of(path):
                self._flushed[path] = status.st_ino, math.inf
                if path not in self._to_flush:
                    self._to_flush.append(path)

    def flush(self) -> None:
        """Makes the next write to each of the changed files count."""
        while self._to_flush:
            path = self._to_flush.pop()
            with contextlib.suppress(OSError):
                if is_small_file(path):
                    with open(path, "rb") as file:
                        _start_flush(file.fileno())
                    self._flushed[path] = self._flushed[path][0], time.time()

    def rules_out_the_runs(self, path: str, status: os.stat_result) -> bool:
        """`status` must be older than the last counts."""
        directory = status_of(os.path.dirname(path))
        if not self._is_known or directory is None or directory.st_dev != self._device:
            return False
        inode, flushed_at = self._flushed.get(path, (None, 0.0))
        if inode == status.st_ino:
            return status.st_mtime > max(flushed_at, self._same_since) + CLOCK_SECONDS
        # It may have been begun long before its last write. Until it is read, this says when.
        return min(status.st_atime, status.st_mtime) > self._same_since + CLOCK_SECONDS


def _start_flush(descriptor: int) -> None:
    if sys.platform == "linux":  # Unlike fsync, this does not wait for the disk.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _counting_device(directory: str) -> int | None:
    """That of this directory, if a write after a flush is counted there. On tmpfs it is not."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError):
            os.makedirs(directory, exist_ok=True)
            with tempfile.TemporaryFile(dir=directory) as file:
                os.pwrite(file.fileno(), b"1", 0)
                _start_flush(file.fileno())
                before = resource.getrusage(resource.RUSAGE_THREAD).ru_oublock
                os.pwrite(file.fileno(), b"2", 0)
                if resource.getrusage(resource.RUSAGE_THREAD).ru_oublock > before:
                    return os.stat(directory).st_dev
    return None
