"""The files that a remote offers, under names that are safe to use on this machine."""

import hashlib
import os
import re
import sys
import time
from collections.abc import Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import ancestors, relative_path_fault

MAX_DEPTH = 64
MAX_FILES = 1_000_000
# What fsspec's file systems call the facts that change with a file's content.
_TIMES = ("mtime", "last-modified")
_MARKS = {
    *("etag", "md5", "md5hash", "content-md5", "digest", "crc", "crc32c", "sha", "hex"),
    *("blob_id", "generation", "versionid", "lastmodified", "last_modified", "modify"),
    *("updated", "modificationtime", *_TIMES),
}
# A time in whole seconds cannot show a second change within the same moment.
_SETTLED_SECONDS = 2
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"|?*\\\x00-\x1f]|[. ]$|^(?:con|prn|aux|nul|com[1-9]|lpt[1-9]) *(?:\.|$)', re.I
)


class RemoteFile(NamedTuple):
    """A listed file. Without a `mark` of its version, it has to be fetched to be compared."""

    address: str
    size: int | None
    mark: str | None


class RemoteListing:
    """The usable `files` of a remote. `skipped` says why each other name is left out.

    `doubtful` are the prefixes, such as `sub/`, of directories that may have been listed in part.
    """

    def __init__(self) -> None:
        self.doubtful: set[str] = set()
        self.files: dict[str, RemoteFile] = {}
        self.skipped: dict[str, str] = {}

    def admits(self, path: str) -> bool:
        if fault := _name_fault(path):
            self.skipped[path] = fault
        elif path.count("/") >= MAX_DEPTH:
            cause = f"the remote is more than {MAX_DEPTH} directories deep, or has a loop of links"
            raise refuse("sync-failed", f"{cause}; mount a part of it")
        return fault is None

    def add(self, path: str, address: str, info: Mapping[str, Any], source: str = "") -> None:
        """Lists a file. Its mark changes with `source`, which says where its content comes from."""
        if not self.admits(path):
            return
        if info.get("type") != "file" or info.get("islink") or info.get("linkname"):
            self.skipped[path] = "it is a link or a special file"
            return
        size = info.get("size")
        mark = _mark(info, source)
        self.files[path] = RemoteFile(address, None if size is None else int(size), mark)
        if len(self.files) > MAX_FILES:
            cause = f"the remote has more than {MAX_FILES:,} files"
            raise refuse("sync-failed", f"{cause}; mount a part of it")

    def mark_all(self, mark: str | None) -> None:
        """Replaces every mark, for a remote whose files' own versions cannot be trusted."""
        self.files = {path: file._replace(mark=mark) for path, file in self.files.items()}

    def drop_clashes(self) -> None:
        """Skips names that a disk cannot hold together, such as `a` beside `a/b` or `A`."""
        fold = str.casefold if sys.platform in ("win32", "darwin") else str
        directories = {fold(one): one for path in self.files for one in ancestors(path)}
        taken = set(directories)
        for path in sorted(self.files):
            is_respelled = any(directories[fold(one)] != one for one in ancestors(path))
            if fold(path) in taken or is_respelled:
                del self.files[path]
                self.skipped[path] = "another file or directory has its name"
            taken.add(fold(path))


def _name_fault(path: str) -> str | None:
    parts = path.split("/")
    if "\0" not in path and relative_path_fault(path):
        return "it would lie outside the space"
    try:
        is_too_long = max(len(os.fsencode(part)) for part in parts) > 255 or len(path) > 1024
    except UnicodeEncodeError:
        return "its name cannot be written in this system's encoding"
    if is_too_long:
        return "its name is too long"
    if "\0" in path or "" in parts or "." in parts:
        return "no file can have its name"
    if sys.platform == "win32" and any(map(_NOT_ON_WINDOWS.search, parts)):
        return "Windows allows no such name"
    return None


def _mark(info: Mapping[str, Any], source: str) -> str | None:
    facts = {key.lower(): value for key, value in info.items() if key.lower() in _MARKS and value}
    if not facts or any(_is_recent(facts[key]) for key in _TIMES if key in facts):
        return None
    text = repr([info.get("size"), *sorted((key, str(value)) for key, value in facts.items())])
    return hashlib.sha256((text + source).encode(errors="surrogateescape")).hexdigest()[:32]


def _is_recent(moment: Any) -> bool:
    try:
        moment = parsedate_to_datetime(moment) if isinstance(moment, str) else moment
        seconds = moment.timestamp() if isinstance(moment, datetime) else float(moment)
    except (TypeError, ValueError):
        return False
    return abs(time.time() - seconds) < _SETTLED_SECONDS
