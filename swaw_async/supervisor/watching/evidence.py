"""What the system can say about who wrote a file. All of it blocks."""

import contextlib
import hashlib
import os
import sys
import time
from collections.abc import Iterable, Iterator

import psutil

_LARGEST_COMPARED = 4 * 1024 * 1024
# A file's time comes from a clock that is a little behind.
_CLOCK_SECONDS = 0.02


class WriteCounts:
    """Knows since when no process of the Runs has written anything, even to a pipe."""

    is_available = sys.platform == "linux"

    def __init__(self) -> None:
        self._counts: object = None
        self._same_since = 0.0
        self._processes: list[psutil.Process] = []

    def read_if_changed(self) -> None:
        """Looks only at the known processes, as finding them takes a look at all of the machine."""
        if self.is_available and _write_counts(self._processes) != self._counts:
            self.read()

    def read(self) -> None:
        self._processes = _processes_of_runs() if self.is_available else []
        counts = _write_counts(self._processes)
        if counts is None or counts != self._counts:
            self._counts, self._same_since = counts, time.time()

    def written_by_others(self, paths: Iterable[str]) -> set[str]:
        """Those of these files that got their content after the Runs' last write."""
        times = {}
        for path in paths:
            with contextlib.suppress(OSError):
                if (status := os.stat(path)).st_size > 0:
                    times[path] = status.st_mtime
        self.read()  # Only now, so that it counts each write whose time was seen.
        if self._counts is None:
            return set()
        earliest, now = self._same_since + _CLOCK_SECONDS, time.time()
        return {path for path, at in times.items() if earliest < at <= now}


def _write_counts(processes: list[psutil.Process]) -> object:
    """A value that changes with each write of the Runs' processes, or None if that is unknown."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(psutil.Error, OSError):
            running = {}
            for process in processes:
                # The number of calls misses writes through a mapping, and the bytes miss appends.
                counters = process.io_counters()
                running[process.pid] = counters.write_count, counters.write_bytes
            # This tells of a process that came and went between two readings.
            return running, resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    return None


def digest_of(path: str) -> bytes | None:
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_COMPARED:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return None


def held_by_runs() -> set[str]:
    return set(_open_for_writing(_processes_of_runs()))


def own_logs() -> set[str]:
    """Where this call's output goes, as with `> log` or `| tee log`."""
    found = [psutil.Process()]
    if sys.platform != "win32":
        for process in psutil.process_iter(["name"]):
            with contextlib.suppress(OSError):
                if process.info["name"] == "tee" and os.getpgid(process.pid) == os.getpgrp():
                    found.append(process)
    return set(_open_for_writing(found))


def _processes_of_runs() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _open_for_writing(processes: list[psutil.Process]) -> Iterator[str]:
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            for file in process.open_files():
                # Only Linux gives the mode. Elsewhere, only stdout and stderr are sure.
                if getattr(file, "mode", "r") != "r" or file.fd in (1, 2):
                    yield file.path
