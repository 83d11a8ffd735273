"""Brings the search index up to date with the maps, wholly or one slice at a time."""

import contextlib
import heapq
import itertools
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from swaw_async.home.reading import read_bounded
from swaw_async.home.search.index import Entry, SearchIndex, id_of, key_of
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.help_text import HELP_FILES, HELP_LIMIT, LANGUAGES, parse_help, summary_of
from swaw_async.protocol.names import CORE, MAX_DEPTH, is_segment
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.system.files import entry_is_link, is_link, under

# Up to this many nodes, each query looks at them all. Beyond it, each looks at the next slice.
ORDINARY = 20_000
SLICE = 200
# A bounded refresh reads this many entries of one directory for each node that it may look at.
_ENTRIES_PER_NODE = 10
_BATCH = 2000
# A file can change again without its times changing, within one tick of the file system's clock.
_TICK_NS = 2_000_000_000


class Sighting(NamedTuple):
    """A node on disk. `stamp` is empty while its files are too new to be told apart by time."""

    key: str
    stamp: str
    callable: bool
    help_files: tuple[str, ...]


def _sight(root: str, key: str) -> Sighting:
    directory, stamp, names = under(root, id_of(key)) + os.sep, "", []
    is_settled = True
    for name in (SKILL_FILE, *HELP_FILES):
        # Asking first is several times quicker than the exception for a missing file.
        if os.access(directory + name, os.F_OK):
            with contextlib.suppress(OSError):
                status = os.lstat(directory + name)
                if stat.S_ISREG(status.st_mode) and not is_link(status):
                    names.append(name)
                    stamp += f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
                    changed = max(status.st_mtime_ns, status.st_ctime_ns)
                    is_settled &= abs(time.time_ns() - changed) > _TICK_NS
    is_callable = SKILL_FILE in names and key.startswith(CORE + " ")
    help_files = tuple(name for name in names if name != SKILL_FILE)
    return Sighting(key, (stamp or "bare") if is_settled else "", is_callable, help_files)


def _is_node(root: str, key: str) -> bool:
    """Whether the directory is there, in this spelling, and is reached through no link."""
    path = root
    for name in key.split(" "):
        path += os.sep + name
        try:
            status = os.lstat(path)
        except OSError:
            return False
        if not stat.S_ISDIR(status.st_mode) or is_link(status):
            return False
    return True


def _child_names(directory: str, limit: int | None) -> list[str]:
    """The nodes among a directory's first entries. What is wrong there is for `swaw check`."""
    try:
        with os.scandir(directory) as scan:
            return sorted(
                entry.name
                for entry in itertools.islice(scan, limit)
                if entry.is_dir(follow_symlinks=False)
                and is_segment(entry.name)
                and not entry_is_link(entry)
            )
    except OSError:
        return []


def _walk(root: str, after: str, limit: int | None) -> Iterator[str]:
    """The keys on disk that follow `after`, in order."""
    pending = [""]
    while pending:
        key = pending.pop()
        if key > after:
            yield key
        if key.count(" ") < MAX_DEPTH:
            names = _child_names(under(root, id_of(key)), limit)
            keys = (f"{key} {name}".lstrip() for name in reversed(names))
            pending += [one for one in keys if one > after or f"{after} ".startswith(one + " ")]


def _read(root: str, sighting: Sighting) -> Entry:
    """A help file that is not valid is left out; the node is still found by its id."""
    node_id, texts = id_of(sighting.key), {}
    for name in sighting.help_files:
        with contextlib.suppress(OSError, Refusal):
            texts[name] = parse_help(read_bounded(under(root, f"{node_id}/{name}"), HELP_LIMIT))
    summaries = {name: summary_of(text) for name, text in texts.items()}
    en, zh, zh_cn = (
        next((summaries[name] for name in names if name in texts), None)
        for names in LANGUAGES.values()
    )
    body = "\n".join(text.lstrip().partition("\n")[2] for text in texts.values())
    head = "\n".join(summaries.values())
    return Entry(node_id, sighting.stamp, sighting.callable, en, zh, zh_cn, head, body)


class Refresher:
    def __init__(self, index: SearchIndex, root: str, checkpoint: Callable[[], None]) -> None:
        """`checkpoint` may raise, to abandon the work. What was stored by then is kept."""
        self._index, self._root, self._checkpoint = index, root, checkpoint
        self._changed: list[Entry] = []
        self._removed: list[str] = []
        self._changes = 0

    def refresh(self, *, everything: bool) -> bool:
        """Whether every node was looked at."""
        size, cursor = self._index.state()
        is_sliced = size >= ORDINARY and not everything
        budget = None if everything else SLICE if is_sliced else ORDINARY
        start = cursor if is_sliced else ""
        walked = _walk(self._root, start, budget and budget * _ENTRIES_PER_NODE)
        # No stamp is "+", so it marks the keys that come from the disk.
        merged = heapq.merge(((key, "+") for key in walked), self._index.stamps(start))
        looked_at, last = 0, ""
        for key, group in itertools.groupby(merged, lambda pair: pair[0]):
            if looked_at == budget:
                break
            stamps = {pair[1] for pair in group}
            is_there = "+" in stamps or _is_node(self._root, key)
            self._compare(key, stamps, is_there)
            looked_at, last = looked_at + (is_there or is_sliced), key
        else:
            last = ""
        self._store()
        if last != cursor:
            self._index.set_cursor(last)
        if everything and self._changes >= ORDINARY:
            self._index.compact()
        return not is_sliced and not last

    def confirm(self, entries: Iterable[Entry]) -> bool:
        """Looks at these nodes again, and says whether they were up to date."""
        before = self._changes
        for entry in entries:
            key = key_of(entry.id)
            self._compare(key, {entry.stamp}, _is_node(self._root, key))
        self._store()
        return self._changes == before

    def _compare(self, key: str, stamps: set[str], is_there: bool) -> None:
        self._checkpoint()
        if not is_there:
            self._removed.append(id_of(key))
        elif not (sighting := _sight(self._root, key)).stamp or sighting.stamp not in stamps:
            self._changed.append(_read(self._root, sighting))
        if len(self._changed) + len(self._removed) >= _BATCH:
            self._store()

    def _store(self) -> None:
        self._index.update(self._changed, self._removed)
        self._changes += len(self._changed) + len(self._removed)
        self._changed, self._removed = [], []
