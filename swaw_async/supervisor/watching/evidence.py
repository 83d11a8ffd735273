"""What the system can say about who wrote a file. All of it blocks."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator

import psutil

_LARGEST_COMPARED = 4 * 1024 * 1024
# A file's time comes from a clock that is a little behind.
CLOCK_SECONDS = 0.02
KNOWS_OPEN_FILES = sys.platform == "linux"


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
