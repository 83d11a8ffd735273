"""How long nodes took before. Only a hint: whatever goes wrong here is passed over."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Mapping, Sequence

from swaw_async.home.cache.database import make_cache_directory, open_database
from swaw_async.home.layout import Layout
from swaw_async.protocol.durations import MAX_SECONDS

_FILE = "durations-v1.sqlite"


def read_durations(layout: Layout, node_ids: Sequence[str]) -> dict[str, float]:
    """How many seconds each node took, for those that have run before."""
    if not os.path.exists(layout.path("cache", _FILE)):
        return {}
    query = "SELECT id, seconds FROM durations WHERE id IN (SELECT value FROM json_each(?))"
    rows = []
    with contextlib.suppress(sqlite3.Error, OSError), open_database(layout, _FILE) as database:
        rows = database.execute(query, (json.dumps(node_ids),)).fetchall()
    return {one: s for one, s in rows if isinstance(s, float) and 0 <= s <= MAX_SECONDS}


def store_durations(layout: Layout, durations: Mapping[str, float]) -> None:
    """Records durations, each averaged with the last so that one odd Run does not rule."""
    with contextlib.suppress(sqlite3.Error, OSError):
        make_cache_directory(layout)
        with open_database(layout, _FILE) as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(
                "CREATE TABLE IF NOT EXISTS durations"
                " (id TEXT PRIMARY KEY, seconds REAL) WITHOUT ROWID"
            )
            database.executemany(
                "INSERT INTO durations VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET seconds ="
                f" CASE WHEN seconds BETWEEN 0 AND {MAX_SECONDS}"
                " THEN (seconds + excluded.seconds) / 2 ELSE excluded.seconds END",
                sorted(durations.items()),
            )
