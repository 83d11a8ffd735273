"""How long nodes took before. Only a hint: whatever goes wrong here is passed over."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence

from swaw_async.home.layout import Layout
from swaw_async.protocol.durations import MAX_SECONDS

_FILE = "durations-v1.sqlite"


@contextlib.contextmanager
def _database(layout: Layout) -> Iterator[sqlite3.Connection]:
    path = layout.path("cache", _FILE)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0.2)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("PRAGMA journal_mode = MEMORY")
            yield database
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            os.unlink(path)
        raise


def read_durations(layout: Layout, node_ids: Sequence[str]) -> dict[str, float]:
    """How many seconds each node took, for those that have run before."""
    if not os.path.exists(layout.path("cache", _FILE)):
        return {}
    query = "SELECT id, seconds FROM durations WHERE id IN (SELECT value FROM json_each(?))"
    rows = []
    with contextlib.suppress(sqlite3.Error, OSError), _database(layout) as database:
        rows = database.execute(query, (json.dumps(node_ids),)).fetchall()
    return {one: s for one, s in rows if isinstance(s, float) and 0 <= s <= MAX_SECONDS}


def store_durations(layout: Layout, durations: Mapping[str, float]) -> None:
    """Records durations, each averaged with the last so that one odd Run does not rule."""
    with contextlib.suppress(sqlite3.Error, OSError):
        with contextlib.suppress(FileExistsError):
            os.mkdir(layout.path("cache"))  # A removed DataHome must not be made again.
        with _database(layout) as database:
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
