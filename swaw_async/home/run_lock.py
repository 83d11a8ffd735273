"""The lock on a Run's journal. While it is held, the Run's supervisor or guardian lives."""

import os
import sys

if sys.platform == "win32":
    import msvcrt

    # Windows locks bar readers too, so the locked byte lies far beyond the journal's end.
    _OFFSET = 0x7FFF_FFFE

    def _set(descriptor: int, mode: int) -> None:
        os.lseek(descriptor, _OFFSET, os.SEEK_SET)
        msvcrt.locking(descriptor, mode, 1)

    def acquire(descriptor: int) -> None:
        _set(descriptor, msvcrt.LK_LOCK)

    def release(descriptor: int) -> None:
        _set(descriptor, msvcrt.LK_UNLCK)

    def _probe(descriptor: int) -> None:
        _set(descriptor, msvcrt.LK_NBLCK)
        release(descriptor)

else:
    import fcntl

    def acquire(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def release(descriptor: int) -> None:
        """Closing is not enough, since the guardian holds a copy of the descriptor."""
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def _probe(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def is_held(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        _probe(descriptor)
    except (BlockingIOError, PermissionError):
        return True
    finally:
        os.close(descriptor)
    return False
