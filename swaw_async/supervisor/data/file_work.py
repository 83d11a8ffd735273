"""Runs an attempt's file work so that it holds up neither the event loop nor a cancel."""

import time
from collections.abc import Callable
from typing import TypeVar

import anyio
import anyio.to_thread

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.known_hashes import KnownHashes
from swaw_async.supervisor.executors.base import StopRequest
from swaw_async.system.trees import never_stop

# A Run has threads of its own. Those that anyio shares must stay free for journals and cancels.
THREADS = 8
_ON_THE_LOOP_SECONDS = 0.002
Result = TypeVar("Result")


class _TakesLong(Exception):
    """Work that began on the event loop must move to a thread."""


class FileWork:
    def __init__(
        self, known: KnownHashes, threads: anyio.CapacityLimiter, stop: StopRequest
    ) -> None:
        self._known, self._threads, self._stop = known, threads, stop

    async def read(self, work: Callable[[Hasher], Result]) -> Result:
        """Does work that changes nothing. It begins again on a thread if it is not soon done.

        For most nodes, the move to a thread and back would cost more than the work.
        """
        deadline = time.perf_counter() + _ON_THE_LOOP_SECONDS

        def check() -> None:
            if time.perf_counter() > deadline:
                raise _TakesLong

        try:
            return work(Hasher(self._known, check))
        except _TakesLong:
            return await self.write(work)

    async def write(self, work: Callable[[Hasher], Result], *, is_small: bool = False) -> Result:
        """Does work that must not be begun twice: on a thread, unless it is known to be small."""
        if is_small:
            return work(Hasher(self._known, never_stop))
        hasher = Hasher(self._known, self._stop.check)
        return await anyio.to_thread.run_sync(work, hasher, limiter=self._threads)
