"""The SQLite files in `cache/`. They hold only what can be found out again."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator

from swaw_async.home.layout import Layout


def make_cache_directory(layout: Layout, *names: str) -> str:
    """Makes a directory in `cache/`, but never a DataHome that has been removed."""
    path = layout.user_home
    for name in ("cache", *names):
        path = os.path.join(path, name)
        with contextlib.suppress(FileExistsError):
            os.mkdir(path)
    return path


@contextlib.contextmanager
def open_database(layout: Layout, name: str) -> Iterator[sqlite3.Connection]:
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
