"""What the system can say about who wrote a file. All of it blocks."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

import psutil

_LARGEST_COMPARED = 4 * 1024 * 1024
# A file's time comes from a clock that is a little behind.
CLOCK_SECONDS = 0.02
KNOWS_OPEN_FILES = sys.platform == "linux"


class Counts(NamedTuple):
    """Two values, of which only a change means something."""

    of_any_write: object
    of_disk_writes: object


def count_writes(processes: list[psutil.Process]) -> Counts | None:
    """Of these processes and of our ended children, or None if that is unknown."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(psutil.Error, OSError):
            running = {process.pid: process.io_counters() for process in processes}
            ended = resource.getrusage(resource.RUSAGE_CHILDREN)
            # The number of calls misses writes through a mapping, and the bytes miss appends.
            calls = {pid: (one.write_count, one.write_bytes) for pid, one in running.items()}
            # No sum: an orphan takes its bytes with it, and its successor writes just as many.
            sizes = {pid: one.write_bytes for pid, one in running.items() if one.write_bytes}
            # Page faults tell of a process that came and went between two readings.
            return Counts((calls, ended.ru_minflt), (sizes, ended.ru_oublock))
    return None


def is_small_file(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_COMPARED


def digest_of(path: str) -> bytes | None:
    with contextlib.suppress(OSError):
        if is_small_file(path):
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return None


def held_by_runs() -> set[str]:
    return set(_open_for_writing(processes_of_runs()))


def being_rewritten_by_runs() -> set[str]:
    """Those of the files that they hold which they do not just append to."""
    return set(_open_for_writing(processes_of_runs(), ("w", "r+")))


def own_logs() -> set[str]:
    """Where this call's output goes, as with `> log` or `| tee log`."""
    found = [psutil.Process()]
    if sys.platform != "win32":
        for process in psutil.process_iter(["name"]):
            with contextlib.suppress(OSError):
                if process.info["name"] == "tee" and os.getpgid(process.pid) == os.getpgrp():
                    found.append(process)
    return set(_open_for_writing(found))


def processes_of_runs() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _open_for_writing(
    processes: list[psutil.Process], modes: tuple[str, ...] = ("w", "r+", "a", "a+")
) -> Iterator[str]:
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            for file in process.open_files():
                # Only Linux gives the mode. Elsewhere, only stdout and stderr are sure.
                if getattr(file, "mode", "a" if file.fd in (1, 2) else "r") in modes:
                    yield file.path
