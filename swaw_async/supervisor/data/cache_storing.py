"""Stores a node's result in the cache, and removes one that the node has disproved."""

import os
import stat
from functools import partial
from typing import NamedTuple

from swaw_async.home.cache.entry import Entry
from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.store import blob_name, disk_use
from swaw_async.protocol.events import Limits
from swaw_async.supervisor.data.cache.linked_outputs import SMALL, may_be_linked, weight_of
from swaw_async.supervisor.data.file_work import FileWork
from swaw_async.supervisor.data.limits import NoReuse
from swaw_async.supervisor.data.outputs import Outputs
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.output.capture import SUFFIXES
from swaw_async.system.files import status_of
from swaw_async.system.listings import ROOT, Item, path_of


class _Source(NamedTuple):
    path: str
    item: Item
    may_be_linked: bool


class Storing:
    def __init__(self, state: RunState, outputs: Outputs, key: str, work: FileWork) -> None:
        self._state, self._outputs, self._key = state, outputs, key
        self._work, self._store = work, state.cache

    async def store(self, limits: Limits) -> None:
        """Stores the outputs that have just been published. NoReuse says why it did not."""
        weight = sum(weight_of(listing.values()) for listing in self._outputs.listings.values())
        for suffix in SUFFIXES.values():
            status = status_of(self._outputs.log_stem + suffix)
            weight += status.st_size if status else 0
        added = await self._work.write(partial(self._store_entry, limits), is_small=weight <= SMALL)
        self._state.cache_growth += added
        if self._state.shared is not None and limits.allow_sharing:
            self._state.shared.replace(self._key)
        await self._state.keep_cache_bounded()

    def _store_entry(self, limits: Limits, hasher: Hasher) -> int:
        """Returns the bytes that were added to the cache."""
        listings, stem = self._outputs.listings, self._outputs.log_stem
        present = [suffix for suffix in SUFFIXES.values() if os.path.exists(stem + suffix)]
        logs = {suffix: hasher.listing(stem + suffix)[ROOT] for suffix in present}
        # Modules may write to a Run that outputs mention, as `pip install` does to a virtualenv.
        linked = [] if limits.runs else [name for name in listings if may_be_linked(listings[name])]
        sources = [_Source(stem + suffix, item, item.size > SMALL) for suffix, item in logs.items()]
        for name, listing in listings.items():
            root = self._outputs.places[name][0]
            files = ((path, item) for path, item in listing.items() if item.kind == "file")
            sources += [_Source(path_of(root, path), item, name in linked) for path, item in files]
        sizes = {blob_name(one.item): disk_use(os.stat(one.path)) for one in sources}
        if sum(sizes.values()) > self._state.cache_options.bound:
            raise NoReuse("it is larger than the cache's bound; raise SWAW_CACHE_SIZE")
        for name in linked:
            self._outputs.note_linked(name, has_copies=True)
        logged = self._state.logged_variables.found_in([stem + suffix for suffix in logs])
        with self._store.adding(Entry(self._key, listings, logs, limits, logged)) as added:
            for source in sources:
                hasher.check()
                if not self._store.has_blob(source.item, hasher):
                    by_link = source.may_be_linked and _has_one_name(source.path)
                    self._store.add_blob(source.item, source.path, hasher, by_link=by_link)
                    added += sizes[blob_name(source.item)]
        return added

    def discard(self) -> None:
        """Removes the entry that `--refresh-cache` could not replace."""
        if self._state.cache_options.why_unread is not None:
            self._store.discard(self._key)

    def disprove(self) -> None:
        """Removes what the cache holds for a key with which the node has now failed."""
        was_bypassed = self._state.cache_options.why_unread is not None
        shared = self._state.shared
        if was_bypassed and shared is not None:
            self._store.disprove(self._key)
            shared.remove(self._key)
        elif os.path.lexists(self._store.entry_path(self._key)):
            self._store.disprove(self._key)


def _has_one_name(path: str) -> bool:
    """Whether a path is a file's only name. Through another, its blob could be written."""
    status = os.lstat(path)
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1
