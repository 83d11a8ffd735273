"""Shares out the limit on open files, which the host cannot raise: its modules would inherit it."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Iterator

from swaw_async.client.options import CommandLine
from swaw_async.host.reruns import runs_again
from swaw_async.supervisor.executors.local import usable_cpus

_HOSTS_OWN = 24
# The connection, the journal and a file being read; for a module, two pipes, a pidfd and two logs.
_PER_CALL = 3
_PER_MODULE = 5
# Kept from Runs, so that `swaw runs cancel` gets in while they fill the host.
_FOR_READERS = 2 * _PER_CALL
_STALL_SECONDS = 2.0


def open_file_limit() -> int:
    if sys.platform == "win32":
        return 8192  # The C runtime's table of descriptors.
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 1 << 20 if limit == resource.RLIM_INFINITY else limit


def descriptors_needed(line: CommandLine) -> int:
    if line.names_one_node:
        return _PER_CALL + _PER_MODULE
    if not runs_again(line) and "/.tree" not in (line.head or ""):
        return _PER_CALL
    given = line.value_of("-j", "--jobs") or ""
    jobs = int(given) if given.isdecimal() and len(given) < 10 else usable_cpus()
    return _PER_CALL + _PER_MODULE * jobs


class Admission:
    def __init__(self, limit: int) -> None:
        # A newcomer is a connection that has not been given room. So many of them always fit.
        self._lobby = max(2, min(limit // 8, 512))
        self._budget = limit - _HOSTS_OWN - self._lobby
        self._used = self._newcomers = 0
        self._moved_at = time.monotonic()
        self._freed = asyncio.Event()

    def has_room(self, needed: int) -> bool:
        kept = _FOR_READERS if needed > _PER_CALL else 0
        overflow = max(0, self._newcomers - self._lobby)
        return not self._used or self._used + overflow + needed + kept <= self._budget

    def count_newcomer(self, change: int) -> bool:
        """Whether another fits. Beyond their lobby, they may borrow up to half of the room."""
        if self._newcomers > self._lobby and change < 0:
            self._freed.set()
        self._newcomers += change
        spare = max(0, min(self._budget - self._used, self._budget // 2))
        return self._newcomers < self._lobby + spare

    def never_shares(self, needed: int) -> bool:
        return needed + _FOR_READERS >= self._budget

    def take_stall_turn(self) -> bool:
        """While no call ends, true once in a while: those inside may be waiting for one outside."""
        now = time.monotonic()
        if is_stalled := now - self._moved_at > _STALL_SECONDS:
            self._moved_at = now
        return is_stalled

    async def wait_for_room(self, needed: int) -> None:
        while not self.has_room(needed):
            self._freed.clear()
            await self._freed.wait()

    @contextlib.contextmanager
    def holding(self, needed: int) -> Iterator[None]:
        if not self._used:
            self._moved_at = time.monotonic()
        self._used += needed
        try:
            yield
        finally:
            self._used -= needed
            self._moved_at = time.monotonic()
            self._freed.set()
