"""Digests of the files and directories that one fingerprint covers."""

import hashlib
import os
import stat
import sys
from collections.abc import Mapping

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.sources.patterns import WHOLE_DIRECTORY
from swaw_async.home.sources.walk import Barred, Walk
from swaw_async.supervisor.data.reading.facts import digest_of
from swaw_async.system.listings import ROOT
from swaw_async.system.stamps import stamp_of

Statuses = Mapping[str, os.stat_result]
_FEW_FILES = 8
_RUN_BIT = 0 if sys.platform == "win32" else stat.S_IXUSR


class Contents:
    """Reads for one fingerprint, and keeps what would show an edit that is later undone."""

    def __init__(self, hasher: Hasher, barred: Barred) -> None:
        self._hasher, self._barred = hasher, barred
        # By the name of a fact: the files that it stands for, and the walks that found them.
        self.statuses: dict[str, list[Statuses]] = {}
        self.walks: dict[str, list[Walk]] = {}

    @property
    def is_small(self) -> bool:
        """Whether it has listed no directory, and has looked at only a few files."""
        walks = [walk for found in self.walks.values() for walk in found]
        directories = [one for walk in walks for one in walk.directories]
        is_listed = any(one.progress.needs_listing for one in directories)
        return not is_listed and sum(len(walk.files) for walk in walks) <= _FEW_FILES

    def note_files(self, fact: str, statuses: Statuses) -> None:
        self.statuses.setdefault(fact, []).append(statuses)

    def note_walk(self, fact: str, walk: Walk) -> None:
        self.note_files(fact, walk.files)
        self.walks.setdefault(fact, []).append(walk)

    def of_path(self, fact: str, path: str, barred: Barred | None = None) -> str:
        """A file, or all that is in a directory and all that its links lead to."""
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            self.note_files(fact, {ROOT: status})
            return _signatures(path, {ROOT: status}, self._hasher)[ROOT]
        walk = Walk(path, WHOLE_DIRECTORY, barred or self._barred)
        self.note_walk(fact, walk.complete(self._hasher.check))
        files = digest_of_table(signatures_of_walk(walk, self._hasher))
        return digest_of([files, walk.links, [one.prefix for one in walk.directories]])

    def status_of_path(self, path: str) -> str:
        """As `of_path`, but without reading. It also changes when a file is only touched."""
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            return digest_of(stamp_of(status))
        walk = Walk(path, WHOLE_DIRECTORY, self._barred).complete(self._hasher.check)
        stamps = {relative: stamp_of(one) for relative, one in walk.files.items()}
        return digest_of([stamps, walk.links, [one.prefix for one in walk.directories]])


def _signatures(root: str, statuses: Statuses, hasher: Hasher) -> dict[str, str]:
    """Each file's run bit and hash. The bit counts, as a script needs it."""
    hashes = hasher.files(root, statuses)
    for path in [path for path, status in statuses.items() if status.st_mode & _RUN_BIT]:
        hashes[path] = "x" + hashes[path]
    return hashes


def signatures_of_walk(walk: Walk, hasher: Hasher) -> dict[str, str]:
    """A signature for each file, link and empty directory that was found.

    A further path to a directory counts by the first.
    """
    found = _signatures(walk.root, walk.files, hasher)
    found.update((alias, digest_of(first)) for alias, first in walk.aliases.items())
    found.update(dict.fromkeys(walk.empty_directories, "empty"))
    for path in walk.matching_links:
        found[path] = digest_of([walk.links[path], found.get(path)])
    return found


def digest_of_table(table: Mapping[str, str]) -> str:
    """A digest of many paths and their hashes, in the order given. JSON would take longer."""
    return hashlib.sha256(os.fsencode("\0".join([*table, *table.values()]))).hexdigest()


def was_touched(before: os.stat_result, after: os.stat_result) -> bool:
    """Whether a file was written, even if its content is as before.

    Making or removing a hard link changes a file's ctime and nothing else, and is no write.
    """
    if before.st_nlink > 1 or after.st_nlink > 1:
        return stamp_of(before)[:3] != stamp_of(after)[:3]
    return stamp_of(before) != stamp_of(after)
