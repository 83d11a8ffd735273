"""The few ways in which swaw reads and writes files."""

import contextlib
import hashlib
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterator

from swaw_async.system.long_paths import at_any_depth

O_BINARY: int = getattr(os, "O_BINARY", 0)
_LONGEST_REMOVED_IN_PLACE = 128
# What Finder and Explorer put in a directory that someone has only looked at or copied.
is_desktop_clutter = re.compile(r"\.DS_Store|\._.+|Thumbs\.db|[dD]esktop\.ini").fullmatch


def under(root: str, relative: str) -> str:
    """The native path of a slash-separated name beneath a directory."""
    return root + os.sep + relative.replace("/", os.sep)


def is_spelt_inside(root: str, path: str) -> bool:
    """Whether a path is `root` or lies beneath it, going by its text alone."""
    return os.path.join(path, "").startswith(os.path.join(root, ""))


def is_inside(root: str, path: str) -> bool:
    """Whether a path leads to `root` or beneath it, once every link is followed."""
    return is_spelt_inside(os.path.realpath(root), os.path.realpath(path))


def up_to_repository(directory: str) -> list[str]:
    """A directory and those above it, up to the top of its git working tree. Empty outside one."""
    found = [directory]
    while not os.path.exists(os.path.join(found[-1], ".git")):
        if (parent := os.path.dirname(found[-1])) == found[-1]:
            return []
        found.append(parent)
    return found


def status_of(path: str) -> os.stat_result | None:
    """What is at a path, if anything. A link is not followed."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_link(status: os.stat_result) -> bool:
    """A symbolic link, or on Windows any reparse point."""
    reparse = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_REPARSE_POINT
    return stat.S_ISLNK(status.st_mode) or bool(reparse)


def is_real_directory(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and not is_link(status)


def is_real_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and not is_link(status)


def entry_is_link(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32":
        return is_link(entry.stat(follow_symlinks=False))
    return entry.is_symlink()


def names_in(directory: str) -> list[str]:
    """The names in a directory that need not exist."""
    return os.listdir(directory) if os.path.isdir(directory) else []


def walk(root: str, without: Collection[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Relative paths in byte order, each directory before it is listed. No link is followed."""
    pending = sorted(set(os.listdir(root)).difference(without), key=os.fsencode, reverse=True)
    while pending:
        relative = pending.pop()
        status = at_any_depth(os.lstat, under(root, relative))
        yield relative, status
        if is_real_directory(status):
            names = at_any_depth(os.listdir, under(root, relative))
            names.sort(key=os.fsencode, reverse=True)
            pending += [f"{relative}/{name}" for name in names]


def write_all(descriptor: int, data: bytes | bytearray) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, data[written:])


def sync_to_disk(descriptor: int) -> None:
    """Makes all that has been written outlast a power cut."""
    if sys.platform != "win32":
        import fcntl

        # On macOS, fsync leaves the data in the drive's cache. Not every file system can do more.
        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
            with contextlib.suppress(OSError):
                fcntl.fcntl(descriptor, full_sync)
                return
    os.fsync(descriptor)


def write_new(path: str, data: bytes, *, sync: bool = False) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | O_BINARY, 0o666)
    try:
        write_all(descriptor, data)
        if sync:
            sync_to_disk(descriptor)
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(descriptor)


def make_executable(path: str) -> None:
    """Lets whoever may read a file run it."""
    if sys.platform != "win32":
        mode = os.stat(path).st_mode
        os.chmod(path, mode | (mode & 0o444) >> 2)


def scratch_name(path: str) -> str:
    """A hidden, unused name beside a path."""
    return os.path.join(os.path.dirname(path), f".tmp-{os.urandom(8).hex()}")


def is_scratch_name(name: str) -> bool:
    return name.startswith(".tmp-") and len(name) == len(scratch_name(""))


def write_atomically(path: str, data: bytes, *, sync: bool = True) -> None:
    """Replaces a file so that readers never see half of it, with `sync` even after a power cut."""
    scratch = scratch_name(path)
    try:
        write_new(scratch, data, sync=sync)
        replace(scratch, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        error.filename = path
        raise
    if sync:
        sync_directory(os.path.dirname(path))


def replace(source: str, destination: str) -> None:
    if sys.platform == "win32":
        # Windows cannot replace a file during the moment that a reader has it open.
        for _ in range(100):
            with contextlib.suppress(PermissionError):
                os.replace(source, destination)
                return
            time.sleep(0.02)
    os.replace(source, destination)


def read_while_replaced(read: Callable[[], bytes]) -> bytes:
    """Reads a file that others may replace. Windows cannot open it during that moment."""
    if sys.platform == "win32":
        for _ in range(100):
            with contextlib.suppress(PermissionError):
                return read()
            time.sleep(0.02)
    return read()


def sync_directory(path: str) -> None:
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # Some file systems cannot sync a directory.
                sync_to_disk(descriptor)
        finally:
            os.close(descriptor)


def hash_file(path: str) -> tuple[int, str]:
    """Length and SHA-256, with flat memory."""
    with open(path, "rb", buffering=0) as file:
        digest = hashlib.file_digest(file, "sha256")
        return file.tell(), digest.hexdigest()


def remove_tree(path: str) -> None:
    """Removes whatever is there, read-only directories too, and follows no link."""
    status = status_of(path)
    if status is None:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(path)
    elif is_link(status):
        os.rmdir(path)
    else:
        try:
            shutil.rmtree(path)
        except (OSError, RecursionError):
            _make_removable(path)
            shutil.rmtree(path)


def _make_removable(root: str) -> None:
    """Makes a tree writable, and shallow by moving its deep directories up to the top."""
    os.chmod(root, 0o700)
    pending = [root]
    while pending:
        directory = pending.pop()
        for name in os.listdir(directory):
            status = os.lstat(path := os.path.join(directory, name))
            if is_real_directory(status):
                os.chmod(path, 0o700)
                if len(path) - len(root) > _LONGEST_REMOVED_IN_PLACE:
                    moved = scratch_name(os.path.join(root, ""))
                    os.rename(path, moved)
                    path = moved
                pending.append(path)
            elif sys.platform == "win32" and not is_link(status):
                os.chmod(path, 0o600)


@contextlib.contextmanager
def staging(parent: str) -> Iterator[str]:
    """A new directory to fill and rename into place. It is removed if it is still there."""
    os.makedirs(parent, exist_ok=True)
    path = scratch_name(os.path.join(parent, ""))
    os.mkdir(path)
    try:
        yield path
    finally:
        remove_tree(path)
