"""Gathers the changes that the next round must answer."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import anyio
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.home.sources.followed import Change
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.wording import some_of
from swaw_async.supervisor.watching.interests import Interests
from swaw_async.supervisor.watching.monitor import Monitor
from swaw_async.supervisor.watching.own_writes import Activity, OwnWrites, Writer
from swaw_async.system.clock import now_ms
from swaw_async.system.files import is_inside

# A burst of saves has ended after this long without one. It is not waited for without end.
_QUIET_SECONDS = 0.06
_LONGEST_BURST_SECONDS = 2.0
# A file that is written all the time is looked at no more often than this.
_PAUSE_SECONDS = 0.02
_COUNT_SECONDS = 2.0
_MOST_NEW_FILES_NAMED = 10
# Whatever removes the DataHome, such as `git clean`, gets this long before swaw writes there again.
_REMOVAL_SECONDS = 1.0
_PASSED_OVER = (Writer.DEFERRED, Writer.PRESUMABLY_THE_RUN)


class Pending(NamedTuple):
    """All that happened to one file since the last round began."""

    readers: frozenset[str]
    writer: Writer
    was_there: bool
    last_at_ms: int


class Changes:
    def __init__(self, layout: Layout, caller: Caller, note: Callable[[str], None]) -> None:
        self._project, self._home, self._note = layout.project, layout.root, note
        self._monitor = Monitor(layout, caller)
        self._lock = anyio.Lock()
        self._arrived = anyio.Event()
        self._last_save_at = 0.0
        self._has_noted_new_files = False
        self.interests = Interests(layout)
        self.own_writes = OwnWrites(layout, caller)
        self.pending: dict[str, Pending] = {}
        self.has_new_declarations = False
        # The declarations that have changed since the last round began.
        self.declared: set[str] = set()

    def close(self) -> None:
        self._monitor.close()

    async def keep_looking(self) -> None:
        while True:
            await self._monitor.wait()
            await self.look()
            await anyio.sleep(_PAUSE_SECONDS)

    async def keep_counting(self) -> None:
        while True:
            await anyio.sleep(_COUNT_SECONDS)
            if self.own_writes.activity is Activity.ROUND:
                await self.count_writes()
            elif self.own_writes.activity is Activity.SERVICES:
                await self._count_with(self.own_writes.write_counts.read_if_changed)

    async def count_writes(self) -> None:
        await self._count_with(self.own_writes.write_counts.read)

    async def _count_with(self, read: Callable[[], None]) -> None:
        def read_and_flush() -> None:
            read()
            self.own_writes.write_counts.disk.flush()

        async with self._lock:
            await anyio.to_thread.run_sync(read_and_flush)

    async def look(self) -> None:
        """Takes in all that has happened until now."""
        await self._take_in(self._monitor.look)

    async def may_be_half_written(self) -> bool:
        """Whether stopping the round now could leave a file of the project cut short."""
        await self.look()
        async with self._lock:
            return await anyio.to_thread.run_sync(self.own_writes.rewrites.are_under_way)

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

    def add_lost_output(self, path: str, node_id: str) -> None:
        self.pending[path] = Pending(frozenset([node_id]), Writer.USER, True, now_ms())
        self._count_save()

    async def catch_up(self) -> None:
        """Takes the deferred changes for saves, if their files have stopped changing."""
        if not self.readers(Writer.DEFERRED):
            return
        async with self._lock:
            deferred = [path for path, one in self.pending.items() if one.writer is Writer.DEFERRED]
            for path in self.own_writes.take_quiet(deferred):
                self.pending[path] = self.pending[path]._replace(writer=Writer.DOUBTFUL)
                self._count_save()

    def passed_over(self, writer: Writer) -> list[str]:
        """The files whose changes were taken for the Runs' own, with this verdict."""
        found = {path for path, one in self.pending.items() if one.writer is writer}
        new = set(filter(self.own_writes.is_new, found))
        # A service may make new files without end, and each would be news.
        if len(new) > _MOST_NEW_FILES_NAMED:
            found -= new
        return sorted(map(self._shown, found))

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
            for change in changes:
                if self.interests.declarations in change.sets:
                    self._add_declaration(change)
            if changes:
                judged = await anyio.to_thread.run_sync(self._judged, changes)
                for change, writer in judged:
                    self._add(change, writer)
                self._note_own([one for one, by in judged if by in _PASSED_OVER])

    def _add_declaration(self, change: Change) -> None:
        self.has_new_declarations = True
        self._count_save()
        if not is_inside(self._home, change.path):
            self.declared.add(self._shown(change.path))
        elif not change.is_there:
            self._last_save_at = time.monotonic() + _REMOVAL_SECONDS

    def _judged(self, changes: list[Change]) -> list[tuple[Change, Writer]]:
        """The changes that some node reads, but for the writing of declared outputs."""
        read = []
        for change in changes:
            sets = change.sets
            is_idle = self.own_writes.activity is Activity.NOTHING
            if not is_idle and self.interests.outputs.has_output(os.path.realpath(change.path)):
                continue
            if self.interests.readers_of(sets):
                read.append(change._replace(sets=sets - {self.interests.declarations}))
        return list(zip(read, self.own_writes.judge(read), strict=True))

    def _add(self, change: Change, writer: Writer) -> None:
        if writer is Writer.THE_RUN:
            return
        readers = frozenset(self.interests.readers_of(change.sets))
        at_ms = _time_of(change)
        earlier = self.pending.pop(change.path, Pending(readers, writer, change.was_there, at_ms))
        if not (earlier.was_there or change.is_there):
            return  # It came and went.
        likeliest = min(writer, earlier.writer, key=lambda one: one.value)
        readers |= earlier.readers
        self.pending[change.path] = Pending(readers, likeliest, earlier.was_there, at_ms)
        if writer not in _PASSED_OVER:
            self._count_save()

    def _note_own(self, changes: list[Change]) -> None:
        step = "if so, name such files in .gitignore or in `outputs`"
        for path in (one.path for one in changes if self.own_writes.is_looping(one.path)):
            shown = self._shown(path)
            if not self.own_writes.is_new(path):
                cause = f"{shown} changes in every round, as if a task wrote it"
                self._note(f"{cause}, so it starts no more while it does; {step}")
            elif not self._has_noted_new_files:
                self._has_noted_new_files = True
                cause = f"new files such as {shown} are written in every round, as if by a task"
                self._note(f"{cause}, so they start no more; {step}")

    def _count_save(self) -> None:
        self._last_save_at = max(self._last_save_at, time.monotonic())
        self.wake()


def _time_of(change: Change) -> int:
    if sys.platform != "win32":  # There, this is the time at which the file was made.
        with contextlib.suppress(OSError):
            return max(one(change.path).st_ctime_ns for one in (os.stat, os.lstat)) // 1_000_000
    return now_ms()
