"""The hashes of files that were read before, each valid while the file's status is the same."""

import json
import os
from collections.abc import Callable, Collection
from operator import attrgetter

from swaw_async.home.cache.database import read_rows, write_rows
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
        wanted = {str(version): version for version in versions}
        files = json.dumps([_file_of(version) for version in versions])
        query = "SELECT version, sha256 FROM hashes WHERE file IN (SELECT value FROM json_each(?))"
        for written, sha256 in read_rows(self._layout, _FILE, query, files):
            if written in wanted and isinstance(sha256, str):
                _keep_in_memory(wanted[written], sha256)

    def save(self) -> None:
        """Writes the new hashes. If that fails, their files are only read once more."""
        unsaved, self._unsaved = self._unsaved, {}
        if not unsaved:
            return
        rows = [(file, str(version), sha256) for file, (version, sha256) in list(unsaved.items())]
        table = "hashes (file TEXT UNIQUE, version, sha256)"
        insert = "INSERT OR REPLACE INTO hashes VALUES (?, ?, ?)"
        # Nothing tells when a file is deleted, so the oldest rows make room.
        trim = f"DELETE FROM hashes WHERE rowid < (SELECT max(rowid) FROM hashes) - {_MOST_ON_DISK}"
        write_rows(self._layout, _FILE, table, insert, rows, trim)


def _keep_in_memory(version: Version, sha256: str) -> None:
    if len(_in_memory) >= _MOST_IN_MEMORY:
        _in_memory.clear()
    _in_memory[version] = sha256
