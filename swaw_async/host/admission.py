"""Shares out the limit on open files, which the host cannot raise: its modules would inherit it."""

import asyncio
import sys
import time

from swaw_async.api.hosting import default_jobs
from swaw_async.client.options import CommandLine

_FOR_THE_HOST = 24
_PER_CALL = 3  # The connection, the journal and a file being read.
_PER_MODULE = 5  # Two pipes, a pidfd and two logs.
# Runs may not use these, so that `swaw runs cancel` gets in while they fill the host.
_FOR_READERS = 2 * _PER_CALL
_STALL_SECONDS = 2.0


def open_file_limit() -> int:
    if sys.platform == "win32":
        return 8192  # The C runtime's table of descriptors.
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 1 << 20 if limit == resource.RLIM_INFINITY else limit


def runs_again(line: CommandLine) -> bool:
    return line.head == "runs" and line.after[:1] in (["resume"], ["replay"])


def descriptors_needed(line: CommandLine) -> int:
    if line.names_one_node:
        return _PER_CALL + _PER_MODULE
    if not (runs_again(line) or line.runs_names) and "/.tree" not in (line.head or ""):
        return _PER_CALL
    given = line.value_of("-j", "--jobs") or ""
    jobs = int(given) if given.isdecimal() and len(given) < 10 else default_jobs()
    return _PER_CALL + _PER_MODULE * jobs


class Admission:
    def __init__(self, limit: int) -> None:
        # A connection is pending while its call has no room. So many of them always fit.
        self._reserve = max(2, min(limit // 8, 512))
        self._budget = limit - _FOR_THE_HOST - self._reserve
        self._used = self._pending = 0
        self._progress_at = time.monotonic()
        self._freed = asyncio.Event()

    def has_room(self, needed: int) -> bool:
        kept = _FOR_READERS if needed > _PER_CALL else 0
        overflow = max(0, self._pending - self._reserve)
        return not self._used or self._used + overflow + needed + kept <= self._budget

    def count_pending(self, change: int) -> bool:
        """Says whether another fits. Beyond their reserve, they may borrow half of the budget."""
        if self._pending > self._reserve and change < 0:
            self._freed.set()
        self._pending += change
        spare = max(0, min(self._budget - self._used, self._budget // 2))
        return self._pending < self._reserve + spare

    def needs_it_all(self, needed: int) -> bool:
        return needed + _FOR_READERS >= self._budget

    def should_break_stall(self) -> bool:
        """True once in a while if no call ends, as those running may be waiting for one queued."""
        now = time.monotonic()
        if is_stalled := now - self._progress_at > _STALL_SECONDS:
            self._progress_at = now
        return is_stalled

    async def wait_for_room(self, needed: int) -> None:
        while not self.has_room(needed):
            self._freed.clear()
            await self._freed.wait()

    def take(self, needed: int) -> None:
        if not self._used:
            self._progress_at = time.monotonic()
        self._used += needed

    def release(self, needed: int) -> None:
        self._used -= needed
        self._progress_at = time.monotonic()
        self._freed.set()
