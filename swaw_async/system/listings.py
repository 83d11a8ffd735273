"""A file or a directory as a list of what it holds, and the hash that identifies it."""

import hashlib
import os
import stat
import sys
from collections.abc import Mapping
from typing import Literal, NamedTuple

from swaw_async.system.files import under

ROOT = ""


class Item(NamedTuple):
    """One path of a listing. `content` is a file's SHA-256, or a link's text."""

    kind: Literal["file", "directory", "link"]
    content: str = ""
    mode: int = 0
    size: int = 0
    mtime_ns: int = 0

    @property
    def is_runnable(self) -> bool:
        return self.kind == "file" and sys.platform != "win32" and bool(self.mode & stat.S_IXUSR)

    @property
    def signature(self) -> str:
        """All that counts when two items are compared: neither times nor other mode bits do."""
        return ("x" if self.is_runnable else self.kind[0]) + self.content


# Items by relative path. The ROOT comes first, and the others in the order of `files.walk`.
Listing = Mapping[str, Item]


class Identity(NamedTuple):
    length: int
    sha256: str


def mode_of(status: os.stat_result) -> int:
    """The permission bits. Those for running are left out on Windows, which goes by the name."""
    return status.st_mode & (0o666 if sys.platform == "win32" else 0o777)


def path_of(root: str, relative: str) -> str:
    return under(root, relative) if relative else root


def identity_of(listing: Listing) -> Identity:
    """Identifies a file by its bytes, and a directory by its paths and their signatures."""
    if listing[ROOT].kind == "file":
        return Identity(listing[ROOT].size, listing[ROOT].content)
    digest = hashlib.sha256(b"swaw.async.directory/v1\0")
    for relative, item in listing.items():
        if relative != ROOT:
            digest.update(os.fsencode(f"{relative}\0{item.signature}\0"))
    return Identity(sum(item.size for item in listing.values()), digest.hexdigest())


def differences(one: Listing, other: Listing) -> list[str]:
    """The paths that only one listing has, or that differ. Parents come before their content."""
    found = [path for path in other if path not in one]
    for path, item in one.items():
        if path not in other or other[path].signature != item.signature:
            found.append(path)
    return sorted(found)
