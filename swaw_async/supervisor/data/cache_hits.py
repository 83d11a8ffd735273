"""Takes a stored result in place of running a node."""

import contextlib
import os
import stat
from collections.abc import Mapping
from functools import partial
from typing import BinaryIO, NamedTuple

import anyio

from swaw_async.home.cache.entry import DamagedEntry, Entry
from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.store import DisprovedEntry
from swaw_async.protocol.events import Limits
from swaw_async.supervisor.data.cache.linked_outputs import (
    SMALL,
    copy_as_listed,
    link_blob,
    weight_of,
)
from swaw_async.supervisor.data.file_work import FileWork
from swaw_async.supervisor.data.limits import NoReuse, OutOfPlace, check_place, keep_mentioned_runs
from swaw_async.supervisor.data.outputs import Outputs
from swaw_async.supervisor.data.project.restoring import Change
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.executors.base import StopRequest
from swaw_async.supervisor.output.capture import SUFFIXES
from swaw_async.system.files import is_inside
from swaw_async.system.listings import Listing, differences, path_of


class NoEntry(NoReuse):
    """The cache has nothing sound under the key. The message is empty if it never had."""


class Hit(NamedTuple):
    """`logs` are open, so that a prune cannot take them before they are shown."""

    limits: Limits
    logs: Mapping[int, BinaryIO]
    is_shared: bool = False


class Lookup:
    def __init__(self, state: RunState, outputs: Outputs, key: str, work: FileWork) -> None:
        self._state, self._outputs, self._key = state, outputs, key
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
        if shared is not None and hit.limits.allow_sharing:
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
            raise NoEntry(f"the entry was {'removed' if was_pruned else 'damaged'}") from None

    def _find(self, hasher: Hasher) -> tuple[Entry, list[Change]]:
        entry = self._store.read(self._key)
        if entry is None:
            raise NoEntry
        if entry.outputs.keys() != self._outputs.places.keys():
            raise DamagedEntry
        if secret := self._state.logged_variables.secret_in(entry):
            self._store.discard_with_logs(entry)
            raise NoEntry(f"its stored output may hold {secret}, which was no secret then")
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
            except OSError:
                raise DamagedEntry from None
            self._outputs.take(entry.outputs, entry.limits, changes, hasher)
            on_failure.pop_all()
        for name in linked:
            self._outputs.note_linked(name, has_copies=False)
        self._state.linked.add_logs(self._outputs.log_stem, entry.logs)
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


def _weight(entry: Entry) -> int:
    return sum(weight_of(listing.values()) for listing in (entry.logs, *entry.outputs.values()))
