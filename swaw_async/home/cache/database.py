"""The SQLite files in `cache/`. They hold only what can be found out again."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from swaw_async.home.layout import Layout


def make_cache_directory(layout: Layout, *names: str) -> str:
    """Makes a directory in `cache/`, but never a DataHome that has been removed."""
    path = layout.user_home
    for name in ("cache", *names):
        path = os.path.join(path, name)
        with contextlib.suppress(FileExistsError):
            os.mkdir(path)
    return path


def read_rows(layout: Layout, name: str, query: str, *values: object) -> list[Any]:
    """A file that is absent, busy or damaged has none."""
    rows = []
    if os.path.exists(layout.path("cache", name)):
        with contextlib.suppress(sqlite3.Error, OSError), _opened(layout, name) as database:
            rows = database.execute(query, values).fetchall()
    return rows


def write_rows(
    layout: Layout, name: str, table: str, insert: str, rows: Iterable[Any], trim: str | None = None
) -> None:
    """Writes all of them or none. `table` is its definition, and `trim` a last statement."""
    with contextlib.suppress(sqlite3.Error, OSError):
        make_cache_directory(layout)
        with _opened(layout, name) as database:
            database.execute("BEGIN IMMEDIATE")
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            database.executemany(insert, rows)
            if trim is not None:
                database.execute(trim)


@contextlib.contextmanager
def _opened(layout: Layout, name: str) -> Iterator[sqlite3.Connection]:
    """A connection that commits at the end of the block. A damaged file is removed."""
    path = layout.path("cache", name)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0.2)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("PRAGMA journal_mode = MEMORY")
            yield database
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            os.unlink(path)
        raise
