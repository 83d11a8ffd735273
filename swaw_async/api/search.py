"""Ranked search over node ids and help."""

import contextlib
import sqlite3
from collections.abc import Callable
from typing import Any, NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.reading import is_plain_directory
from swaw_async.home.search.index import SearchIndex, discard_index
from swaw_async.home.search.ranking import Ranked, rank
from swaw_async.home.search.refresh import Refresher
from swaw_async.home.search.terms import query_terms
from swaw_async.home.tasks.access import bring_in_line
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import LANGUAGES

MOST_MATCHES = 1000
_LONGEST_QUERY = 1000
_MOST_TERMS = 64
_CONFIRMATIONS = 3


class Match(NamedTuple):
    id: str
    callable: bool
    summary: str | None


class Found(NamedTuple):
    """The best matches first. Without `up_to_date`, recent changes to the maps may be missing."""

    matches: list[Match]
    more: bool
    every_word: bool
    indexed: int
    up_to_date: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "matches": [match._asdict() for match in self.matches],
            "more": self.more,
            "everyWord": self.every_word,
            "indexed": self.indexed,
            "upToDate": self.up_to_date,
        }


class Query(NamedTuple):
    words: str
    limit: int
    language: str | None
    refresh: bool


def find(layout: Layout, query: Query, checkpoint: Callable[[], None]) -> Found:
    """Searches the maps, and blocks. `checkpoint` is called often, and may raise to give up."""
    _check(query)
    bring_in_line(layout)
    root = layout.path("map")
    is_plain_directory(root)  # Refuses a link.

    def search(place: Layout | None) -> Found:
        with contextlib.closing(SearchIndex(place)) as index:
            return _search(index, Refresher(index, root, checkpoint), query)

    with contextlib.suppress(sqlite3.Error, OSError):
        try:
            return search(layout)
        except sqlite3.Error as error:
            if not _is_busy(error):
                discard_index(layout)
                return search(layout)
    try:
        return search(None)  # The cache cannot be written.
    except sqlite3.Error as error:
        message = f"SQLite cannot search here ({error}); use a Python whose SQLite has FTS5"
        raise refuse("io", message) from error


def _check(query: Query) -> None:
    if not 1 <= query.limit <= MOST_MATCHES:
        raise refuse("usage", f"the limit is {query.limit}; give one from 1 to {MOST_MATCHES:,}")
    if query.language not in (None, *LANGUAGES):
        message = f"there is no language {quoted(query.language or '')}; use en, zh or zh-CN"
        raise refuse("usage", message)
    if len(query.words) > _LONGEST_QUERY or len(query_terms(query.words)) > _MOST_TERMS:
        most = f"{_MOST_TERMS} words or {_LONGEST_QUERY:,} characters"
        raise refuse("too-large", f"the query has over {most}; keep the words that matter")
    if not query.words.strip() and not query.refresh:
        raise refuse("usage", "there is nothing to look for; give one or more words")


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _rank_confirmed(index: SearchIndex, refresher: Refresher, query: Query) -> Ranked | None:
    """Matches from a stale index that the maps still bear out, or None if they keep changing."""
    for _ in range(_CONFIRMATIONS):
        ranked = rank(index, query.words, query.limit + 1)
        if refresher.confirm(ranked.entries):
            return ranked
    return None


def _search(index: SearchIndex, refresher: Refresher, query: Query) -> Found:
    up_to_date, ranked = False, None
    try:
        up_to_date = refresher.refresh(everything=query.refresh)
        if not up_to_date:
            ranked = _rank_confirmed(index, refresher, query)
    except sqlite3.Error as error:
        if not _is_busy(error):  # Otherwise another call is writing, and what is there must do.
            raise
    entries, every_word = ranked or rank(index, query.words, query.limit + 1)
    is_chinese = any("\u3400" <= character <= "\u9fff" for character in query.words)
    language = query.language or ("zh-CN" if is_chinese else "en")
    matches = []
    for entry in entries[: query.limit]:
        summary = {"en": entry.en, "zh": entry.zh, "zh-CN": entry.zh_cn}[language]
        summary = summary or entry.summaries.partition("\n")[0] or None
        matches.append(Match(entry.id, bool(entry.callable), summary))
    return Found(matches, len(entries) > query.limit, every_word, index.state()[0], up_to_date)
