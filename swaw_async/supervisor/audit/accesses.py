"""What each node did with each path. It is kept on disk, as there may be many millions."""

import itertools
import os
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# An access is a sum of these. They are plain numbers, since every line of a trace adds one.
FOUND = 1 << 0  # It asked whether the path exists, or what it is, and it was there.
MISSED = 1 << 1
READ = 1 << 2  # It read or ran what it had not written itself.
FOLLOWED = 1 << 3  # The path is a link through which it read.
LISTED = 1 << 4
LISTED_EMPTY = 1 << 5
WROTE = 1 << 6
OPENED_FOR_UPDATE = 1 << 7  # That need not be a write: databases and locks are opened so.
CREATED_EXCLUSIVELY = 1 << 8
REMOVED = 1 << 9
TRIED_TO_REMOVE = 1 << 10
MADE_DIRECTORY = 1 << 11
TRIED_TO_MAKE_DIRECTORY = 1 << 12
IN_PLACE = 1 << 13  # It wrote into the file, and so to every hard link of it.
TESTED = 1 << 14  # Its look followed links, as `test -f` does, and `ls -l` or `find` do not.
TRIED_TO_WRITE = 1 << 15  # The directory was missing.
IMPORTED = 1 << 16  # Python looked for its bytecode.
READ_BY_GIT = 1 << 17  # git reads a tracked file whenever its index is not sure of it.
READ_BY_LISTER = 1 << 18  # The process that listed its directory read it, as `cp -r` does.
NOT_ENTERED = 1 << 19  # A process could not change to it, and ended without having done so.
# These say what became of a written file, and are set when the attempt has ended.
LEFT = 1 << 20
LEFT_EMPTY = 1 << 21
TEMPORARY = 1 << 22
VANISHED = 1 << 23  # It is gone, and the node was not seen to remove it.

CHANGED = WROTE | OPENED_FOR_UPDATE | REMOVED | MADE_DIRECTORY
# After one of these, what a node reads at the path is its own work.
OWN = WROTE | OPENED_FOR_UPDATE | MADE_DIRECTORY
_ADD = f"""
    INSERT INTO accesses VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET kinds = kinds | (excluded.kinds & CASE WHEN kinds & {OWN} THEN ~{READ} ELSE ~0 END)
"""


class Access(NamedTuple):
    """`node` counts the nodes in the order in which they began. `at` is the time of its first."""

    node: int
    path: str
    kinds: int
    at: float


class AccessLog:
    """For one thread at a time. SQLite removes its file, even if this process is killed."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute(
            "CREATE TABLE accesses (node, path, kinds, at, PRIMARY KEY (node, path)) WITHOUT ROWID"
        )

    def add(self, accesses: Iterable[Access]) -> None:
        rows = ((node, os.fsencode(path), kinds, at) for node, path, kinds, at in accesses)
        self._database.executemany(_ADD, rows)

    def set_kinds(self, access: Access, kinds: int) -> None:
        statement = "UPDATE accesses SET kinds = ? WHERE node = ? AND path = ?"
        self._database.execute(statement, (kinds, access.node, os.fsencode(access.path)))

    def index_paths(self) -> None:
        """Call this once the last access has been added, and before asking by path."""
        self._database.execute("CREATE INDEX by_path ON accesses (path, node, kinds, at)")

    def kinds(self, node: int, path: str) -> int:
        found = self._select("node = ? AND path = ?", node, os.fsencode(path))
        return next((one.kinds for one in found), 0)

    def of_node(self, node: int, kinds: int) -> Iterator[Access]:
        return self._select("node = ? AND kinds & ?", node, kinds)

    def having(self, kinds: int) -> Iterator[Access]:
        return self._select("kinds & ?", kinds)

    def of_path(self, path: str) -> Iterator[Access]:
        return self._select("path = ?", os.fsencode(path))

    def beneath(self, directory: str, kinds: int, node: int | None = None) -> Iterator[Access]:
        # `0` is the character after `/`.
        bounds = os.fsencode(directory + "/"), os.fsencode(directory + "0")
        condition = "path > ? AND path < ? AND kinds & ?"
        if node is None:
            return self._select(condition, *bounds, kinds)
        return self._select(f"{condition} AND node = ?", *bounds, kinds, node)

    def by_path(self) -> Iterator[tuple[str, list[Access]]]:
        """Each path with its accesses, in the order of the nodes."""
        everything = self._select("kinds ORDER BY path, node")
        for path, accesses in itertools.groupby(everything, lambda one: one.path):
            yield path, list(accesses)

    def _select(self, condition: str, *values: object) -> Iterator[Access]:
        rows = self._database.execute(f"SELECT * FROM accesses WHERE {condition}", values)
        return (Access(node, os.fsdecode(path), kinds, at) for node, path, kinds, at in rows)

    def close(self) -> None:
        self._database.close()
