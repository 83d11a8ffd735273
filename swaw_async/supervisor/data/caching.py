"""One attempt's dealings with the cache: taking a stored result, and storing a new one."""

import contextlib
import os
import stat
from collections.abc import Mapping
from functools import partial
from typing import BinaryIO, NamedTuple

import anyio

from swaw_async.home.cache.entry import DamagedEntry, Entry
from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.store import DisprovedEntry, blob_name, disk_use
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.events import Limits
from swaw_async.supervisor.data.file_work import FileWork
from swaw_async.supervisor.data.limits import NoReuse, OutOfPlace, check_place, keep_mentioned_runs
from swaw_async.supervisor.data.linked_outputs import SMALL, copy_as_listed, link_blob, weight_of
from swaw_async.supervisor.data.outputs import Outputs
from swaw_async.supervisor.data.project_files import Change
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.executors.base import StopRequest
from swaw_async.supervisor.output.capture import SUFFIXES
from swaw_async.system.files import is_inside, status_of
from swaw_async.system.listings import ROOT, Item, Listing, differences, path_of


class NoEntry(NoReuse):
    """The cache has nothing sound under the key. The message is empty if it never had."""


class Hit(NamedTuple):
    """`logs` are open, so that a prune cannot take them before they are shown."""

    limits: Limits
    logs: Mapping[int, BinaryIO]
    is_shared: bool = False


class Caching:
    def __init__(
        self, state: RunState, node: PlanNode, outputs: Outputs, key: str, work: FileWork
    ) -> None:
        self._state, self._node, self._outputs, self._key = state, node, outputs, key
        self._work, self._store = work, state.cache

    async def take(self, stop: StopRequest) -> Hit:
        """Puts a stored result into the Run and the project, or raises NoReuse."""
        shared = self._state.shared
        try:
            hit = await self._take_local()
        except (NoEntry, OutOfPlace):
            if shared is None or not await self._fetch(stop):
                raise
            return (await self._take_local())._replace(is_shared=True)
        if shared is not None and _holds_elsewhere(hit.limits):
            shared.offer(self._key)
        return hit

    async def _fetch(self, stop: StopRequest) -> bool:
        assert self._state.shared is not None
        added = 0
        with anyio.CancelScope() as waiting, stop.watched_by(lambda _: waiting.cancel()):
            added = await self._state.shared.fetch(self._key)
        stop.check()
        self._state.cache_growth += added
        return added > 0

    async def _take_local(self) -> Hit:
        try:
            entry, changes = await self._work.read(self._find)
            is_small = not (changes or entry.limits.runs) and _weight(entry) <= SMALL
            with self._state.readings.writing(bool(changes)):
                putting = partial(self._put_in_place, entry, changes)
                return await self._work.write(putting, is_small=is_small)
        except DisprovedEntry:
            raise NoReuse("the node has failed with the same fingerprint") from None
        except DamagedEntry:
            was_pruned = not os.path.lexists(self._store.entry_path(self._key))
            self._store.discard(self._key)
            raise NoEntry(
                "the entry was removed" if was_pruned else "the entry was damaged"
            ) from None

    def _find(self, hasher: Hasher) -> tuple[Entry, list[Change]]:
        entry = self._store.read(self._key)
        if entry is None:
            raise NoEntry
        if entry.outputs.keys() != self._outputs.places.keys():
            raise DamagedEntry
        check_place(self._state.layout, entry.limits)
        return entry, self._outputs.changes_in_project(entry.outputs, entry.limits, hasher)

    def _put_in_place(self, entry: Entry, changes: list[Change], hasher: Hasher) -> Hit:
        keep_mentioned_runs(self._state.layout, entry.limits, self._state.directory)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._outputs.clear)
            try:
                logs = {}
                for stream, suffix in SUFFIXES.items():
                    if suffix in entry.logs:
                        blob = self._store.verified_blob(entry.logs[suffix], hasher)
                        logs[stream] = on_failure.enter_context(open(blob, "rb"))
                linked = self._write_outputs(entry, hasher)
            except (FileNotFoundError, FileExistsError, NotADirectoryError, PermissionError):
                raise DamagedEntry from None
            self._outputs.take(entry.outputs, entry.limits, changes, hasher)
            on_failure.pop_all()
        for name in linked:
            self._add_linked(name, has_copies=False)
        self._store.mark_used(self._key)
        return Hit(entry.limits, logs)

    def _write_outputs(self, entry: Entry, hasher: Hasher) -> list[str]:
        """Writes the outputs into the working directory, and returns those that are linked."""
        linked = []
        directory, places = self._outputs.directory, self._outputs.places
        # Outer outputs go first, and bring inner ones with their links.
        for name in sorted(places, key=lambda name: len(places[name][0])):
            (root, children), listing = places[name], entry.outputs[name]
            if not listing.keys().isdisjoint(children):
                raise DamagedEntry
            if root != directory and os.path.lexists(root):
                if not is_inside(directory, root) or differences(hasher.listing(root), listing):
                    raise DamagedEntry
                continue
            if root != directory and (parent := os.path.dirname(root)) != directory:
                # With other outputs, one of their links might lie on the way.
                if os.listdir(directory) and not is_inside(directory, parent):
                    raise DamagedEntry
                os.makedirs(parent, exist_ok=True)
            by_link = weight_of(listing.values()) > SMALL
            self._write_listing(root, listing, by_link, hasher)
            if by_link:
                linked.append(name)
        return linked

    def _write_listing(self, root: str, listing: Listing, by_link: bool, hasher: Hasher) -> None:
        for relative, item in listing.items():
            hasher.check()
            path = path_of(root, relative)
            if item.kind == "link":
                os.symlink(item.content, path)
            elif item.kind == "file":
                if not (by_link and link_blob(self._store, item, path, hasher)):
                    copy_as_listed(self._store.verified_blob(item, hasher), item, path, hasher)
            elif path != self._outputs.directory:
                os.mkdir(path)
                os.chmod(path, item.mode | stat.S_IRWXU)

    def _add_linked(self, name: str, *, has_copies: bool) -> None:
        root, listing = self._outputs.places[name][0], self._outputs.listings[name]
        is_collected = self._node.contract.outputs[name].collect is not None
        linked = self._state.linked
        linked.add(self._node.id, root, listing, is_collected=is_collected, has_copies=has_copies)

    def link_at_the_end(self) -> None:
        """Lets the large outputs of a resumed node, which are copies, share the cache's blobs."""
        for name, listing in self._outputs.listings.items():
            if _may_be_linked(listing):
                self._add_linked(name, has_copies=True)

    async def store(self, limits: Limits, log_stem: str) -> None:
        """Stores the outputs that have just been published. NoReuse says why it did not."""
        added = await self._work.write(lambda hasher: self._store_entry(limits, log_stem, hasher))
        self._state.cache_growth += added
        if self._state.shared is not None and _holds_elsewhere(limits):
            self._state.shared.replace(self._key)
        await self._state.keep_cache_bounded()

    def _store_entry(self, limits: Limits, log_stem: str, hasher: Hasher) -> int:
        """Returns the bytes that were added to the cache."""
        logs, sources = {}, []
        for suffix in SUFFIXES.values():
            if os.path.exists(path := log_stem + suffix):
                logs[suffix] = hasher.listing(path)[ROOT]
                sources.append(_Source(path, logs[suffix], False))
        # Modules may write to a Run that outputs mention, as `pip install` does to a virtualenv.
        linked = [
            name
            for name, one in self._outputs.listings.items()
            if _may_be_linked(one) and not limits.runs
        ]
        for name, listing in self._outputs.listings.items():
            root = self._outputs.places[name][0]
            files = ((path, item) for path, item in listing.items() if item.kind == "file")
            sources += [_Source(path_of(root, path), item, name in linked) for path, item in files]
        statuses = {blob_name(one.item): os.stat(one.path) for one in sources}
        if sum(map(disk_use, statuses.values())) > self._state.cache_options.bound:
            raise NoReuse("it is larger than the cache's bound; raise SWAW_CACHE_SIZE")
        for name in linked:
            self._add_linked(name, has_copies=True)
        with self._store.adding(Entry(self._key, self._outputs.listings, logs, limits)) as added:
            for path, item, by_link in sources:
                hasher.check()
                if not self._store.has_blob(item, hasher):
                    # A file that has another name already could be written through that.
                    status = status_of(path)
                    by_link = (
                        by_link
                        and status is not None
                        and status.st_nlink == 1
                        and stat.S_ISREG(status.st_mode)
                    )
                    self._store.add_blob(item, path, hasher, by_link=by_link)
                    added += disk_use(statuses[blob_name(item)])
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


class _Source(NamedTuple):
    path: str
    item: Item
    by_link: bool


def _weight(entry: Entry) -> int:
    return sum(weight_of(listing.values()) for listing in (entry.logs, *entry.outputs.values()))


def _holds_elsewhere(limits: Limits) -> bool:
    return not (limits.in_place or limits.runs)


def _may_be_linked(listing: Listing) -> bool:
    """Whether an output is large, and has no directory in which files cannot be replaced."""
    directories = (item for item in listing.values() if item.kind == "directory")
    return weight_of(listing.values()) > SMALL and all(
        one.mode & stat.S_IWUSR for one in directories
    )
