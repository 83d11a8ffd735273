"""How much memory nodes took before. Only a hint: whatever goes wrong here is passed over."""

import contextlib
import os
import sqlite3
from collections.abc import Mapping

from swaw_async.home.cache.database import make_cache_directory, open_database
from swaw_async.home.layout import Layout

_FILE = "peaks-v1.sqlite"
# A smaller peak counts as none, which spares most Runs this file.
LEAST_PEAK = 32 * 1024 * 1024


def read_peaks(layout: Layout) -> dict[str, int]:
    """The bytes at the peak of each node that has had a large one."""
    if not os.path.exists(layout.path("cache", _FILE)):
        return {}
    rows = []
    with contextlib.suppress(sqlite3.Error, OSError), open_database(layout, _FILE) as database:
        rows = database.execute("SELECT id, bytes FROM peaks").fetchall()
    return {one: size for one, size in rows if isinstance(size, int) and size >= LEAST_PEAK}


def store_peaks(layout: Layout, peaks: Mapping[str, int]) -> None:
    """A higher peak replaces the last. A lower one only goes half the way, as it may be chance."""
    with contextlib.suppress(sqlite3.Error, OSError):
        make_cache_directory(layout)
        with open_database(layout, _FILE) as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(
                "CREATE TABLE IF NOT EXISTS peaks (id TEXT PRIMARY KEY, bytes INT) WITHOUT ROWID"
            )
            database.executemany(
                "INSERT INTO peaks VALUES (?, ?) ON CONFLICT (id) DO UPDATE"
                " SET bytes = max(excluded.bytes, (bytes + excluded.bytes) / 2)",
                sorted(peaks.items()),
            )
