"""Gathers the changes that the next round must answer."""

import os
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import anyio
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.home.sources.followed import UNIGNORED, Change
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.wording import some_of
from swaw_async.supervisor.watching.interests import Interests
from swaw_async.supervisor.watching.monitor import Monitor
from swaw_async.supervisor.watching.own_writes import Activity, OwnWrites, Writer

# A burst of saves has ended after this long without one. It is not waited for without end.
_QUIET_SECONDS = 0.06
_LONGEST_BURST_SECONDS = 2.0
# A file that is written all the time is looked at no more often than this.
_PAUSE_SECONDS = 0.02


class Pending(NamedTuple):
    """All that happened to one file since the last round began."""

    readers: frozenset[str]
    writer: Writer
    was_there: bool


class Changes:
    def __init__(self, layout: Layout, caller: Caller, note: Callable[[str], None]) -> None:
        self._project, self._note = layout.project, note
        self._monitor = Monitor(layout, caller)
        self._lock = anyio.Lock()
        self._arrived = anyio.Event()
        self._last_save_at = 0.0
        self.interests = Interests(layout)
        self.own_writes = OwnWrites()
        self.pending: dict[str, Pending] = {}
        self.has_new_declarations = False

    def close(self) -> None:
        self._monitor.close()

    async def keep_looking(self) -> None:
        while True:
            await self._monitor.wait()
            await self.look()
            await anyio.sleep(_PAUSE_SECONDS)

    async def look(self) -> None:
        """Takes in all that has happened until now."""
        await self._take_in(self._monitor.look)

    async def follow(self, interests: Interests) -> None:
        if interests.sets != self._monitor.sets:
            await self.look()
        self.interests = interests
        if interests.sets != self._monitor.sets:
            await self._take_in(lambda: self._monitor.follow(interests.sets))

    def wake(self) -> None:
        self._arrived.set()

    async def wait(self) -> None:
        """Returns after `wake`, or at the end of a burst of saves."""
        await self._arrived.wait()
        give_up_at = time.monotonic() + _LONGEST_BURST_SECONDS
        while (left := min(self._last_save_at + _QUIET_SECONDS, give_up_at) - time.monotonic()) > 0:
            await anyio.sleep(left)
            async with self._lock:  # A look that is under way may lengthen the burst.
                pass
        self._arrived = anyio.Event()

    def paths(self, *writers: Writer) -> list[str]:
        found = (path for path, one in self.pending.items() if one.writer in writers)
        return sorted(map(self._shown, found))

    def readers(self, *writers: Writer) -> set[str]:
        found = (one.readers for one in self.pending.values() if one.writer in writers)
        return set().union(*found)

    def causes(self, *writers: Writer) -> dict[str, str]:
        """For each reader, which of its files changed."""
        paths: dict[frozenset[str], list[str]] = {}
        for path, one in self.pending.items():
            if one.writer in writers:
                paths.setdefault(one.readers, []).append(self._shown(path))
        causes: dict[str, str] = {}
        for readers, found in paths.items():
            causes |= dict.fromkeys(readers, f"{some_of(sorted(found), 3)} changed")
        return causes

    def forget(self, answered: Mapping[str, Pending]) -> None:
        """Drops these changes, but for those of files that have changed again since."""
        self.pending = {
            key: one for key, one in self.pending.items() if answered.get(key) is not one
        }

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self._project)

    async def _take_in(self, look: Callable[[], list[Change]]) -> None:
        async with self._lock:
            changes = await anyio.to_thread.run_sync(look)
            if shortage := self._monitor.shortage:
                self._note(
                    f"{shortage}. Until then, swaw looks for changes itself, which is slower"
                )
            if any(self.interests.declarations in one.sets for one in changes):
                self.has_new_declarations = True
                self._count_save()
            if changes:
                for change, writer in await anyio.to_thread.run_sync(self._judged, changes):
                    self._add(change, writer)

    def _judged(self, changes: list[Change]) -> list[tuple[Change, Writer]]:
        """The changes that some node reads, but for the writing of declared outputs."""
        read = []
        for change in changes:
            sets = change.sets
            if self.interests.outputs.has_output(os.path.realpath(change.path)):
                is_idle = self.own_writes.activity is Activity.NOTHING
                sets = sets - {UNIGNORED} if is_idle else frozenset()
            if self.interests.readers_of(sets):
                read.append(change._replace(sets=sets - {self.interests.declarations}))
        return list(zip(read, self.own_writes.judge(read), strict=True))

    def _add(self, change: Change, writer: Writer) -> None:
        if writer is Writer.THE_RUN:
            return
        readers = frozenset(self.interests.readers_of(change.sets))
        earlier = self.pending.pop(change.path, Pending(readers, writer, change.was_there))
        if not (earlier.was_there or change.is_there):
            return  # It came and went.
        likeliest = min(writer, earlier.writer, key=lambda one: one.value)
        self.pending[change.path] = Pending(readers | earlier.readers, likeliest, earlier.was_there)
        if writer is not Writer.PRESUMABLY_THE_RUN:
            self._count_save()
        elif self.own_writes.is_suspected(change.path):
            cause = f"{self._shown(change.path)} changes in every round, as if a task wrote it"
            self._note(f"{cause}, so it starts none; name it in .gitignore or in `outputs`")

    def _count_save(self) -> None:
        self._last_save_at = time.monotonic()
        self.wake()
