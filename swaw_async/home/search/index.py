"""The search index of one user's maps: an SQLite file that can always be made again."""

import contextlib
import os
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.search.terms import ANYWHERE, HEAD, ID, NAME, beginnings, text_terms
from swaw_async.system.files import remove_tree

# A row is removed by naming its terms again, so whatever changes the terms changes the version.
VERSION = 3000 + int(unicodedata.unidata_version.partition(".")[0])
_BUSY_SECONDS = 10
SERIAL_BITS = 40
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE nodes (
    number INTEGER PRIMARY KEY, key TEXT UNIQUE, stamp, callable, en, zh, zh_cn, summaries,
    body_length, body_counts
);
CREATE VIRTUAL TABLE terms USING fts5(text, content='', detail=none, columnsize=0, tokenize=ascii);
CREATE TABLE state (size, serial, cursor, bodies, body_terms);
INSERT INTO state VALUES (0, 0, '', 0, 0);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class IndexEntry(NamedTuple):
    """One node. `stamp` tells whether its files have changed; an empty one always says so."""

    id: str
    stamp: str
    callable: bool
    en: str | None
    zh: str | None
    zh_cn: str | None
    summaries: str  # The summaries of all its help files, one a line.
    body: str


class BodyCounts(NamedTuple):
    """How many terms a help text has, and how often each, as in ` build:2 test:1 `.

    A query looks up its few terms in this text, which is far quicker than reading it whole.
    """

    length: int
    text: str

    @classmethod
    def of(cls, body: str) -> "BodyCounts":
        terms = text_terms(body)
        pairs = "".join(f"{term}:{count} " for term, count in Counter(terms).items())
        return cls(len(terms), f" {pairs}")

    def count_of(self, term: str) -> int:
        start = self.text.find(f" {term}:")
        if start < 0:
            return 0
        return int(self.text[start + len(term) + 2 : self.text.index(" ", start + 1)])

    def terms(self) -> set[str]:
        return {pair.partition(":")[0] for pair in self.text.split()}


def key_of(node_id: str) -> str:
    """A node's key. Keys sort depth first, as a space is less than any character of a name."""
    return node_id.replace("/", " ")


def id_of(key: str) -> str:
    return key.replace(" ", "/")


def _document(node_id: str, summaries: str, body: BodyCounts) -> str:
    parents, _, name = node_id.rpartition("/")
    in_name = set(text_terms(name))
    in_id = in_name.union(text_terms(parents))
    in_head = in_id.union(text_terms(summaries))
    anywhere = in_head | beginnings(f"{node_id} {summaries}") | body.terms()
    places = {NAME: in_name, ID: in_id, HEAD: in_head, ANYWHERE: anywhere}
    return " ".join([place + term for place, terms in places.items() for term in terms])


def _wordiness(entry: IndexEntry) -> int:
    """The high bits of a row's number, so that a capped query meets the plainest nodes first."""
    words = min(len(set(text_terms(entry.id.rpartition("/")[2]))), 63)
    depth = min(entry.id.count("/"), 127)
    length = min(len(entry.en or entry.summaries) // 8, 127)
    return words << 14 | depth << 7 | length


def index_path(layout: Layout) -> str:
    return layout.path("cache", f"search-{VERSION}.sqlite")


def discard_index(layout: Layout) -> None:
    with layout.lock("search"):
        for suffix in ("-wal", "-shm", "-journal", ""):
            remove_tree(index_path(layout) + suffix)


class SearchIndex:
    def __init__(self, layout: Layout | None) -> None:
        """Opens or creates the index. Without a layout, it lives in memory."""
        path = ":memory:" if layout is None else index_path(layout)
        if layout is not None:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            self._db.execute("PRAGMA synchronous = NORMAL")
            if self._version() == 0:
                with layout.lock("search") if layout else contextlib.nullcontext():
                    if self._version() == 0:
                        self._db.executescript(_SCHEMA)
            if self._version() != VERSION:
                raise sqlite3.DatabaseError("the file is not this version's index")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def state(self) -> tuple[int, str]:
        """The number of nodes, and the key after which refreshing goes on."""
        row = self._db.execute("SELECT size, cursor FROM state").fetchone()
        if row is None or not isinstance(row[0], int) or not isinstance(row[1], str):
            raise sqlite3.DatabaseError("the index has lost its state")
        return row[0], row[1]

    def set_cursor(self, key: str) -> None:
        self._db.execute("UPDATE state SET cursor = ?", (key,))

    def stamps(self, after: str) -> Iterator[tuple[str, str]]:
        """Keys in order, with their stamps. The index may be changed meanwhile."""
        query = "SELECT key, stamp FROM nodes WHERE key > ? ORDER BY key LIMIT 512"
        while rows := self._db.execute(query, (after,)).fetchall():
            yield from rows
            after = rows[-1][0]

    def update(self, entries: Sequence[IndexEntry], removed: Iterable[str] = ()) -> None:
        """Adds or replaces entries, and removes ids, in one transaction."""
        run = self._db.execute
        changes = dict.fromkeys(removed) | {entry.id: entry for entry in entries}
        if not changes:
            return
        run("BEGIN IMMEDIATE")
        with self._db:
            (serial,) = run("SELECT serial FROM state").fetchone()
            gone, added = [], []
            for node_id, new in changes.items():
                row = run("SELECT * FROM nodes WHERE key = ?", (key_of(node_id),)).fetchone()
                body = BodyCounts.of(new.body if new else "")
                if row and new and row[3:] == (*new[2:-1], *body):
                    run("UPDATE nodes SET stamp = ? WHERE number = ?", (new.stamp, row[0]))
                    continue
                if row:
                    gone.append((row[0], node_id, row[7], BodyCounts(*row[8:])))
                if new:
                    serial += 1
                    added.append((_wordiness(new) << SERIAL_BITS | serial, new, body))
            # FTS5 writes a segment each time that the row numbers go down.
            gone.sort()
            added.sort()
            many = self._db.executemany
            many("DELETE FROM nodes WHERE number = ?", [row[:1] for row in gone])
            documents = [(row[0], _document(*row[1:])) for row in gone]
            many("INSERT INTO terms (terms, rowid, text) VALUES ('delete', ?, ?)", documents)
            rows = [(number, key_of(new.id), *new[1:-1], *body) for number, new, body in added]
            many("INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            documents = [(at, _document(new.id, new.summaries, body)) for at, new, body in added]
            many("INSERT INTO terms (rowid, text) VALUES (?, ?)", documents)
            run("UPDATE state SET serial = ?", (serial,))
            self._count([row[-1] for row in added], 1)
            self._count([row[-1] for row in gone], -1)

    def _count(self, bodies: list[BodyCounts], sign: int) -> None:
        lengths = [body.length for body in bodies if body.length]
        changes = [sign * count for count in (len(bodies), len(lengths), sum(lengths))]
        query = "UPDATE state SET size = size + ?, bodies = bodies + ?, body_terms = body_terms + ?"
        self._db.execute(query, changes)

    def usual_body_length(self) -> float:
        """The mean number of terms after the summary, of the nodes that have any."""
        bodies, terms = self._db.execute("SELECT bodies, body_terms FROM state").fetchone()
        return float(terms / bodies) if bodies else 1.0

    def compact(self) -> None:
        """Makes queries quicker after many changes."""
        self._db.execute("INSERT INTO terms (terms) VALUES ('optimize')")

    def matching(self, place: str, terms: Iterable[str], limit: int) -> list[int]:
        """The first rows with all these terms in that place. No term holds a quote."""
        expression = " AND ".join(f'"{place}{term}"' for term in terms)
        query = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rowid LIMIT ?"
        return [row[0] for row in self._db.execute(query, (expression, limit))]

    def count(self, term: str, limit: int) -> int:
        """How many rows have the term anywhere, up to a limit."""
        query = "SELECT count(*) FROM (SELECT 1 FROM terms WHERE terms MATCH ? LIMIT ?)"
        return int(self._db.execute(query, (f'"{ANYWHERE}{term}"', limit)).fetchone()[0])

    def number_of(self, node_id: str) -> int | None:
        query = "SELECT number FROM nodes WHERE key = ?"
        row = self._db.execute(query, (key_of(node_id),)).fetchone()
        return None if row is None else int(row[0])

    def heads(self, numbers: Iterable[int]) -> Iterator[tuple[int, IndexEntry, BodyCounts]]:
        """The entries with these numbers, with counts in place of their bodies."""
        for number in numbers:
            if row := self._db.execute(
                "SELECT * FROM nodes WHERE number = ?", (number,)
            ).fetchone():
                yield number, IndexEntry._make((id_of(row[1]), *row[2:8], "")), BodyCounts(*row[8:])
