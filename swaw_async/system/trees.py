"""Copies and replaces files and directories, with flat memory. Everything here blocks."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from swaw_async.system.files import (
    is_link,
    remove_tree,
    replace,
    under,
    walk,
    write_all,
)
from swaw_async.system.long_paths import reachable

CHUNK = 1024 * 1024
_FICLONE = 0x40049409
_RENAME_EXCHANGE = 2
_AT_FDCWD = -100
# What a rename meets if another has just put a directory, or a file, in its place.
_PLACE_WAS_TAKEN = (errno.ENOTEMPTY, errno.EEXIST, errno.EISDIR, errno.ENOTDIR)
_TRIES = 100
# Long work calls this between its steps. It raises to stop the work.
Check = Callable[[], None]


def never_stop() -> None:
    """The Check for work that nothing interrupts."""


def _clone(source: int, destination: int) -> bool:
    """Lets two files share their blocks until one is written, where the file system can."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            return fcntl.ioctl(destination, _FICLONE, source) == 0
    return False


def _data_ranges(descriptor: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and end of each part of a file that is not a hole."""
    position = 0
    if sys.platform != "win32":
        try:
            while position < size:
                start = os.lseek(descriptor, position, os.SEEK_DATA)
                position = os.lseek(descriptor, start, os.SEEK_HOLE)
                yield start, position
        except OSError as error:
            if error.errno == errno.ENXIO:  # Only a hole is left.
                return
    yield position, size


def copy_content(source: str, destination: str, check: Check = never_stop) -> None:
    """Makes a new file with the bytes of another, and its holes."""
    with open(source, "rb", buffering=0) as old, open(destination, "xb", buffering=0) as new:
        status = os.fstat(old.fileno())
        # A private file must not be readable even while it is copied.
        os.chmod(destination, stat.S_IMODE(status.st_mode) & 0o777 | stat.S_IWUSR)
        if _clone(old.fileno(), new.fileno()):
            return
        for start, end in _data_ranges(old.fileno(), status.st_size):
            old.seek(start)
            new.seek(start)
            while start < end and (chunk := old.read(min(CHUNK, end - start))):
                check()
                write_all(new.fileno(), chunk)
                start += len(chunk)
        new.truncate(status.st_size)


def copy_file(source: str, destination: str, check: Check = never_stop) -> None:
    """Copies a file with its mode and times, in place of whatever is at `destination`."""
    remove_tree(destination)  # It may be read-only.
    copy_content(source, destination, check)
    shutil.copystat(source, destination)


def copy(
    source: str, destination: str, without: Collection[str] = (), check: Check = never_stop
) -> None:
    """Copies a file, or a directory's content. Links stay links; sockets and pipes are left."""
    if not os.path.isdir(source):
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        copy_file(source, destination, check)
        return
    os.makedirs(destination, exist_ok=True)
    for relative, status in walk(source, without):
        check()
        with (
            reachable(under(source, relative)) as old,
            reachable(under(destination, relative)) as new,
        ):
            if is_link(status):
                remove_tree(new)
                os.symlink(os.readlink(old), new)
            elif stat.S_ISDIR(status.st_mode):
                os.makedirs(new, exist_ok=True)
                os.chmod(new, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
            elif stat.S_ISREG(status.st_mode):
                copy_file(old, new, check)


def empty(directory: str, without: Collection[str] = ()) -> None:
    for name in set(os.listdir(directory)).difference(without):
        remove_tree(os.path.join(directory, name))


def put_in_place(staged: str, destination: str, aside: str) -> None:
    """Replaces an artifact so that readers never see half, though others do so at the same time.

    The old one may be left at `staged` or at `aside`.
    """
    for tries_left in reversed(range(_TRIES)):
        replaces_a_tree = os.path.isdir(destination) or os.path.isdir(staged)
        if replaces_a_tree and os.path.lexists(destination):
            if exchange(staged, destination):
                return
            remove_tree(aside)
            with suppress(FileNotFoundError):
                os.rename(destination, aside)
        try:
            replace(staged, destination)
            return
        except OSError as error:
            is_taken = sys.platform == "win32" and os.path.isdir(destination)
            if not (tries_left and (is_taken or error.errno in _PLACE_WAS_TAKEN)):
                raise


def exchange(one: str, other: str) -> bool:
    """Swaps two paths in one step, where the system can."""
    if sys.platform != "linux":
        return False
    import ctypes

    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    paths = (_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other))
    return rename is not None and rename(*paths, _RENAME_EXCHANGE) == 0
