"""Keeps the cache within its bound, by removing the entries that were used least recently."""

import contextlib
import os
from collections.abc import Mapping

from swaw_async.home.cache.entry import DamagedEntry, parse_entry
from swaw_async.home.cache.store import DISPROVED, CacheStore, blob_name, disk_use
from swaw_async.home.layout import Layout
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.sizes import parse_size
from swaw_async.system import files
from swaw_async.system.clock import now_ms

DEFAULT_SIZE = 10 * 1024**3
_SIZE_VARIABLE = "SWAW_CACHE_SIZE"
# Lines of bytes added, whose sum is the cache's size. It saves reading every entry after each Run.
_TALLY_FILE = "size-v1"
_LONGEST_TALLY = 64 * 1024
_ABANDONED_MS = 24 * 3_600_000


def size_bound(environment: Mapping[str, str]) -> int:
    try:
        return parse_size(environment.get(_SIZE_VARIABLE) or str(DEFAULT_SIZE))
    except ValueError as error:
        raise refuse("usage", f"{_SIZE_VARIABLE}: {error}; correct or unset it") from None


def note_growth(layout: Layout, added: int, bound: int) -> None:
    """Counts bytes that were added to the cache, and trims it if it has outgrown its bound."""
    with contextlib.suppress(OSError):
        with open(layout.path("cache", _TALLY_FILE), "a+b") as tally:
            tally.seek(0)
            earlier = tally.read()
            tally.write(b"%d\n" % added)
        lines = earlier.split()
        is_sound = bool(lines) and len(earlier) < _LONGEST_TALLY and all(map(bytes.isdigit, lines))
        if not is_sound or sum(int(line[:20]) for line in lines) + added > bound:
            # It leaves some room, or each further Run would have to trim again.
            trim(layout, max(int(bound * 0.9), min(added, bound)))


def trim(layout: Layout, size: int, unused_since_ms: float = 0) -> int:
    """Removes the entries beyond `size` bytes, and those not used since then. Returns how many."""
    store = CacheStore(layout)
    # Blobs are listed first: the entry of any that is added meanwhile is on disk before it.
    blobs = _statuses(store.blobs)
    entries = _statuses(store.entries)
    wanted: set[str] = set()
    total = removed = 0
    is_full = False
    for name, status in sorted(entries.items(), key=lambda one: one[1].st_mtime_ns, reverse=True):
        is_unfinished = name.startswith(".")
        listed = _blobs_of(store, name)
        new = (listed or set()) - wanted
        added = disk_use(status) + sum(disk_use(blobs[one]) for one in new if one in blobs)
        if is_unfinished:
            stays = not _is_abandoned(status)
        else:
            is_full = is_full or total + added > size
            stays = listed is not None and not is_full and status.st_mtime * 1000 >= unused_since_ms
        if stays:
            wanted |= new
            total += added
        else:
            store.discard(name)
            removed += not is_unfinished
    for name, status in blobs.items():
        if name not in wanted and (_is_abandoned(status) or not name.startswith(".")):
            _remove(os.path.join(store.blobs, name))
    _trim_notes(layout, store, unused_since_ms)
    with contextlib.suppress(OSError):
        files.write_atomically(layout.path("cache", _TALLY_FILE), b"%d\n" % total, sync=False)
    return removed


def _statuses(directory: str) -> dict[str, os.stat_result]:
    found = {
        name: files.status_of(os.path.join(directory, name)) for name in files.names_in(directory)
    }
    return {name: status for name, status in found.items() if status is not None}


def _is_abandoned(status: os.stat_result) -> bool:
    """Whether whoever was writing this must have died. A blob keeps its file's mtime."""
    return max(status.st_mtime, status.st_ctime) * 1000 < now_ms() - _ABANDONED_MS


def _blobs_of(store: CacheStore, name: str) -> set[str] | None:
    """The blobs that an entry lists, or None if it is damaged or of another version."""
    key = name.rpartition(".")[2]
    # An unfinished entry may get its final name at any moment.
    for candidate in dict.fromkeys((name, key)):
        with contextlib.suppress(OSError, DamagedEntry):
            with open(store.entry_path(candidate), "rb") as file:
                raw = file.read()
            return set() if raw == DISPROVED else set(map(blob_name, parse_entry(raw, key).files()))
    return None


def _trim_notes(layout: Layout, store: CacheStore, unused_since_ms: float) -> None:
    for name, status in _statuses(latest := layout.path("cache", "latest")).items():
        if status.st_mtime * 1000 < unused_since_ms:
            _remove(os.path.join(latest, name))
    for name in files.names_in(shared := layout.path("cache", "shared")):
        if not os.path.exists(store.entry_path(name.partition(".")[0])):
            _remove(os.path.join(shared, name))


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        files.remove_tree(path)
