"""The hashes of files that were read before, each valid while the file's status is the same."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Callable, Collection
from operator import attrgetter

from swaw_async.home.cache.database import make_cache_directory, open_database
from swaw_async.home.layout import Layout

_FILE = "hashes-v1.sqlite"
_MOST_IN_MEMORY = 200_000
_MOST_ON_DISK = 2_000_000
# The device, and the Stamp.
Version = tuple[int, int, int, int, int]

# A host's Runs all share this. A version means the same file in every DataHome.
_in_memory: dict[Version, str] = {}


version_of: Callable[[os.stat_result], Version] = attrgetter(
    "st_dev", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns"
)


def _file_of(version: Version) -> str:
    return f"{version[0]}:{version[2]}"


class KnownHashes:
    """One Run's access to the hashes. Any thread may use it, and `save` keeps what is new."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._unsaved: dict[str, tuple[Version, str]] = {}
        self.get = _in_memory.get

    def add(self, version: Version, sha256: str) -> None:
        _keep_in_memory(version, sha256)
        self._unsaved[_file_of(version)] = version, sha256

    def load(self, versions: Collection[Version]) -> None:
        """Fetches what earlier processes knew of these versions, for `get`."""
        if not os.path.exists(self._layout.path("cache", _FILE)):
            return
        wanted = {str(version): version for version in versions}
        files = json.dumps([_file_of(version) for version in versions])
        query = "SELECT version, sha256 FROM hashes WHERE file IN (SELECT value FROM json_each(?))"
        with contextlib.suppress(sqlite3.Error, OSError), open_database(self._layout, _FILE) as db:
            for written, sha256 in db.execute(query, (files,)):
                if written in wanted and isinstance(sha256, str):
                    _keep_in_memory(wanted[written], sha256)

    def save(self) -> None:
        """Writes the new hashes. If that fails, their files are only read once more."""
        unsaved, self._unsaved = self._unsaved, {}
        if not unsaved:
            return
        rows = [(file, str(version), sha256) for file, (version, sha256) in list(unsaved.items())]
        with contextlib.suppress(sqlite3.Error, OSError):
            make_cache_directory(self._layout)
            with open_database(self._layout, _FILE) as database:
                database.execute("BEGIN IMMEDIATE")
                database.execute(
                    "CREATE TABLE IF NOT EXISTS hashes (file TEXT UNIQUE, version, sha256)"
                )
                database.executemany("INSERT OR REPLACE INTO hashes VALUES (?, ?, ?)", rows)
                # Nothing tells when a file is deleted, so the oldest rows make room.
                database.execute(
                    "DELETE FROM hashes WHERE rowid < (SELECT max(rowid) FROM hashes) - ?",
                    (_MOST_ON_DISK,),
                )


def _keep_in_memory(version: Version, sha256: str) -> None:
    if len(_in_memory) >= _MOST_IN_MEMORY:
        _in_memory.clear()
    _in_memory[version] = sha256
