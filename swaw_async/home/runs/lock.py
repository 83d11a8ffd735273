"""The lock on a Run's journal. While it is held, the Run's supervisor or guardian lives."""

import os
import sys

if sys.platform == "win32":
    import msvcrt
    from typing import Any

    import pywintypes
    import win32file

    _FAIL_AT_ONCE, _EXCLUSIVE = 1, 2

    def _far_byte() -> Any:
        """The byte to lock. It lies far beyond the end, as Windows locks bar readers too."""
        place = pywintypes.OVERLAPPED()
        place.OffsetHigh = 0x4000_0000
        return place

    def _lock(descriptor: int, flags: int) -> None:
        try:
            win32file.LockFileEx(msvcrt.get_osfhandle(descriptor), flags, 1, 0, _far_byte())
        except pywintypes.error as error:
            raise OSError(None, error.strerror, None, error.winerror) from None

    def acquire(descriptor: int) -> None:
        _lock(descriptor, _EXCLUSIVE)

    def release(descriptor: int) -> None:
        # Closing is not enough, since Windows frees a closed file's locks at its leisure.
        win32file.UnlockFileEx(msvcrt.get_osfhandle(descriptor), 1, 0, _far_byte())

    def _probe(descriptor: int) -> None:
        # The lock is shared, or two that look at once would take each other for a supervisor.
        _lock(descriptor, _FAIL_AT_ONCE)
        release(descriptor)

else:
    import fcntl

    def acquire(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def release(descriptor: int) -> None:
        # Closing is not enough, since the guardian holds a copy of the descriptor.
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
