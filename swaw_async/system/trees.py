"""Identifies and copies files and directories, with flat memory. Everything here blocks."""

import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from swaw_async.system.files import is_link, remove_tree, replace, scratch_name, under, walk

_CHUNK = 1024 * 1024
_FICLONE = 0x40049409
_RENAME_EXCHANGE = 2
_AT_FDCWD = -100
Check = Callable[[], None]


class Identity(NamedTuple):
    length: int
    sha256: str


class Hasher:
    """Hashes files and trees. It calls `check` often, which may raise to stop it.

    `stamps` collects the status of each file read, which shows even an edit that was undone.
    """

    def __init__(self, check: Check = lambda: None) -> None:
        self._check = check
        self.stamps: list[tuple[int, int, int]] = []
        self.links_seen = 0

    def file(self, path: str) -> Identity:
        digest = hashlib.sha256()
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            self.stamps.append((status.st_ino, status.st_mtime_ns, status.st_ctime_ns))
            while chunk := file.read(_CHUNK):
                self._check()
                digest.update(chunk)
            return Identity(file.tell(), digest.hexdigest())

    def artifact(
        self, path: str, without: Collection[str] = (), *, follow_links: bool = False
    ) -> Identity:
        """Identifies a file, or a directory by its relative paths, contents and run bits.

        A link in it counts by its text; with `follow_links`, also by what it leads to.
        """
        if os.path.isfile(path):
            return self.file(path)
        return self._directory(path, without, frozenset() if follow_links else None)

    def _directory(
        self, root: str, without: Collection[str], above: frozenset[str] | None
    ) -> Identity:
        """Hashes a directory. `above` has its ancestors' real paths, or None to follow no link."""
        digest = hashlib.sha256(b"swaw.async.directory/v1\0")
        length = 0
        if above is not None:
            above |= {os.path.realpath(root)}
        for relative, status in walk(root, without):
            self._check()
            path = under(root, relative)
            if is_link(status):
                self.links_seen += 1
                entry = b"l" + os.fsencode(os.readlink(path))
                if above is not None and os.path.isfile(path):
                    entry += self.file(path).sha256.encode()
                elif above and os.path.isdir(path) and os.path.realpath(path) not in above:
                    entry += self._directory(path, (), above).sha256.encode()
            elif stat.S_ISREG(status.st_mode):
                found = self.file(path)
                length += found.length
                is_runnable = sys.platform != "win32" and status.st_mode & stat.S_IXUSR
                entry = (b"x" if is_runnable else b"f") + found.sha256.encode()
            elif stat.S_ISDIR(status.st_mode):
                entry = b"d"
            else:
                continue
            digest.update(os.fsencode(relative) + b"\0" + entry + b"\0")
        return Identity(length, digest.hexdigest())


def _copy_file(source: str, destination: str) -> None:
    """Clones or copies. A consumer that wrote to a hard link would change the original."""
    remove_tree(destination)  # It may be read-only.
    cloned = False
    if sys.platform == "linux":
        import fcntl

        with open(source, "rb") as old, open(destination, "wb") as new, suppress(OSError):
            cloned = fcntl.ioctl(new.fileno(), _FICLONE, old.fileno()) == 0
    if not cloned:
        shutil.copyfile(source, destination)
    shutil.copystat(source, destination)


def copy(
    source: str, destination: str, without: Collection[str] = (), check: Check = lambda: None
) -> None:
    """Copies a file, or a directory's content. Links stay links; sockets and pipes are left."""
    if not os.path.isdir(source):
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        _copy_file(source, destination)
        return
    os.makedirs(destination, exist_ok=True)
    for relative, status in walk(source, without):
        check()
        old, new = under(source, relative), under(destination, relative)
        if is_link(status):
            remove_tree(new)
            os.symlink(os.readlink(old), new)
        elif stat.S_ISDIR(status.st_mode):
            os.makedirs(new, exist_ok=True)
            os.chmod(new, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
        elif stat.S_ISREG(status.st_mode):
            _copy_file(old, new)


def empty(directory: str, without: Collection[str] = ()) -> None:
    for name in set(os.listdir(directory)).difference(without):
        remove_tree(os.path.join(directory, name))


def put_in_place(staged: str, destination: str) -> None:
    """Replaces an artifact so that readers never see half. The old one may be left at `staged`."""
    replaces_a_tree = os.path.isdir(destination) or os.path.isdir(staged)
    if not (replaces_a_tree and os.path.lexists(destination)):
        replace(staged, destination)
    elif not exchange(staged, destination):
        old = scratch_name(destination)
        os.rename(destination, old)
        os.rename(staged, destination)
        os.rename(old, staged)


def exchange(one: str, other: str) -> bool:
    """Swaps two paths in one step, where the system can."""
    if sys.platform != "linux":
        return False
    import ctypes

    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    paths = (_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other))
    return rename is not None and rename(*paths, _RENAME_EXCHANGE) == 0
