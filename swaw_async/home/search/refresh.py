"""Brings the search index up to date with the maps, wholly or one slice at a time."""

import contextlib
import heapq
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator

from swaw_async.home.reading import read_bounded
from swaw_async.home.search.index import IndexEntry, SearchIndex, id_of, key_of
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.help_text import (
    HELP_FILES,
    HELP_LIMIT,
    HELP_REST_FILE,
    HELP_REST_LIMIT,
    parse_help,
    parse_help_rest,
    summary_of,
)
from swaw_async.protocol.names import CORE, LANGUAGES, MAX_DEPTH, is_segment
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.system.files import entry_is_link, is_real_directory, is_real_file, under

# Up to this many nodes, each query looks at them all. Beyond it, each looks at the next slice.
ORDINARY = 20_000
SLICE = 200
# A bounded refresh reads this many entries of one directory for each node that it may look at.
_ENTRIES_PER_NODE = 10
_BATCH = 2000
# A file can change again without its times changing, within one tick of the file system's clock.
_TICK_NS = 2_000_000_000
# No stamp looks like this, so it marks the keys that come from the disk.
_ON_DISK = "+"


def _stamp_and_files(root: str, key: str) -> tuple[str, list[str]]:
    """A node's stamp and files. The stamp is empty while they are too new to tell by time."""
    directory = under(root, id_of(key)) + os.sep
    stamp = ""
    names = []
    is_settled = True
    for name in (SKILL_FILE, *HELP_FILES, HELP_REST_FILE):
        # Asking first is several times quicker than the exception for a missing file.
        if os.access(directory + name, os.F_OK):
            with contextlib.suppress(OSError):
                status = os.lstat(directory + name)
                if is_real_file(status):
                    names.append(name)
                    stamp += f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
                    changed = max(status.st_mtime_ns, status.st_ctime_ns)
                    is_settled &= abs(time.time_ns() - changed) > _TICK_NS
    if not names:
        return "bare", names
    return stamp if is_settled else "", names


def _is_node(root: str, key: str) -> bool:
    """Whether the directory is there, in this spelling, and is reached through no link."""
    paths = itertools.accumulate(key.split(" "), os.path.join)
    try:
        return all(is_real_directory(os.lstat(root + os.sep + path)) for path in paths)
    except OSError:
        return False


def _child_names(directory: str, limit: int | None) -> list[str]:
    """The nodes among a directory's first entries. What is wrong there is for `swaw check`."""
    try:
        with os.scandir(directory) as scan:
            entries = [one for one in itertools.islice(scan, limit) if is_segment(one.name)]
        return sorted(one.name for one in entries if not entry_is_link(one) and one.is_dir())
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


def _read_entry(root: str, key: str, stamp: str, files: list[str]) -> IndexEntry:
    """What is indexed of a node. A help file that is not valid is left out."""
    node_id = id_of(key)
    texts = {}
    for name in [one for one in files if one in HELP_FILES]:
        with contextlib.suppress(OSError, Refusal):
            texts[name] = parse_help(read_bounded(under(root, f"{node_id}/{name}"), HELP_LIMIT))
    summaries = {name: summary_of(text) for name, text in texts.items()}
    en, zh, zh_cn = (
        next((summaries[name] for name in names if name in texts), None)
        for names in LANGUAGES.values()
    )
    body = "\n".join(text.lstrip().partition("\n")[2] for text in texts.values())
    if HELP_REST_FILE in files:
        with contextlib.suppress(OSError, Refusal):
            rest = read_bounded(under(root, f"{node_id}/{HELP_REST_FILE}"), HELP_REST_LIMIT)
            body += "\n" + parse_help_rest(rest)
    head = "\n".join(summaries.values())
    is_callable = SKILL_FILE in files and node_id.startswith(CORE + "/")
    return IndexEntry(node_id, stamp, is_callable, en, zh, zh_cn, head, body)


class Refresher:
    def __init__(self, index: SearchIndex, root: str, checkpoint: Callable[[], None]) -> None:
        """`checkpoint` may raise, to abandon the work. What was stored by then is kept."""
        self._index = index
        self._root = root
        self._checkpoint = checkpoint
        self._changed: list[IndexEntry] = []
        self._removed: list[str] = []
        self._changes = 0

    def refresh(self, *, everything: bool) -> bool:
        """Looks for changes, and says whether it looked at every node."""
        size, cursor = self._index.state()
        is_sliced = size >= ORDINARY and not everything
        start = cursor if is_sliced else ""
        budget = entry_limit = None
        if not everything:
            budget = SLICE if is_sliced else ORDINARY
            entry_limit = budget * _ENTRIES_PER_NODE
        on_disk = ((key, _ON_DISK) for key in _walk(self._root, start, entry_limit))
        merged = heapq.merge(on_disk, self._index.stamps(start))
        looked_at = 0
        last = ""
        for key, group in itertools.groupby(merged, lambda pair: pair[0]):
            if looked_at == budget:
                break
            stamps = {pair[1] for pair in group}
            is_there = _ON_DISK in stamps or _is_node(self._root, key)
            self._compare(key, stamps, is_there)
            if is_there or is_sliced:
                looked_at += 1
            last = key
        else:
            last = ""
        self._store()
        if last != cursor:
            self._index.set_cursor(last)
        if everything and self._changes >= ORDINARY:
            self._index.compact()
        return not is_sliced and not last

    def confirm(self, entries: Iterable[IndexEntry]) -> bool:
        """Looks at these nodes again, and says whether they were up to date."""
        before = self._changes
        for entry in entries:
            key = key_of(entry.id)
            self._compare(key, {entry.stamp}, _is_node(self._root, key))
        self._store()
        return self._changes == before

    def _compare(self, key: str, stamps: set[str], is_there: bool) -> None:
        self._checkpoint()
        if is_there:
            stamp, files = _stamp_and_files(self._root, key)
            if not stamp or stamp not in stamps:
                self._changed.append(_read_entry(self._root, key, stamp, files))
        else:
            self._removed.append(id_of(key))
        if len(self._changed) + len(self._removed) >= _BATCH:
            self._store()

    def _store(self) -> None:
        self._index.update(self._changed, self._removed)
        self._changes += len(self._changed) + len(self._removed)
        self._changed, self._removed = [], []
