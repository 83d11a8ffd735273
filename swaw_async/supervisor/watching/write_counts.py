"""Finds the changes that came after the last write of the Runs' processes. All of it blocks."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable
from typing import NamedTuple

import psutil

from swaw_async.supervisor.watching.disk_writes import DiskWrites
from swaw_async.supervisor.watching.evidence import (
    CLOCK_SECONDS,
    Counts,
    count_writes,
    processes_of_runs,
)


class WrittenByOthers(NamedTuple):
    """Files that got their content after the Runs' last write."""

    after_any_write: frozenset[str] = frozenset()
    after_disk_writes: frozenset[str] = frozenset()


class WriteCounts:
    """Knows since when no process of the Runs has written anything, even to a pipe."""

    is_available = sys.platform == "linux"

    def __init__(self, scratch: str) -> None:
        self.disk = DiskWrites(scratch)
        self._counts: Counts | None = None
        self._same_since = 0.0
        self._processes: list[psutil.Process] = []

    def read_if_changed(self) -> None:
        """Looks only at the known processes, as finding them takes a look at all of the machine."""
        if self.is_available and count_writes(self._processes) != self._counts:
            self.read()

    def read(self) -> None:
        self._processes = processes_of_runs() if self.is_available else []
        before, self._counts = self._counts, count_writes(self._processes)
        if not (before and self._counts and before.of_any_write == self._counts.of_any_write):
            self._same_since = time.time()
        self.disk.note_counts(self._counts)

    def written_by_others(self, paths: Iterable[str]) -> WrittenByOthers:
        statuses = {}
        for path in paths:
            with contextlib.suppress(OSError):
                if (status := os.stat(path)).st_size > 0:
                    statuses[path] = status
        self.read()  # Only now, so that it counts each write whose time was seen.
        now = time.time()
        earliest = now if self._counts is None else self._same_since + CLOCK_SECONDS
        past = [(path, status) for path, status in statuses.items() if status.st_mtime <= now]
        return WrittenByOthers(
            frozenset(path for path, status in past if status.st_mtime > earliest),
            frozenset(path for path, status in past if self.disk.rules_out_the_runs(path, status)),
        )
