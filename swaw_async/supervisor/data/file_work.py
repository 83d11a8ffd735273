"""Runs an attempt's file work so that it holds up neither the event loop nor a cancel."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import anyio
import anyio.lowlevel
import anyio.to_thread

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.known_hashes import KnownHashes
from swaw_async.supervisor.executors.base import StopRequest
from swaw_async.system.trees import never_stop

# A Run has threads of its own. Those that anyio shares must stay free for journals and cancels.
THREADS = 8
_ON_THE_LOOP_SECONDS = 0.002
_SLOW_STEP_SECONDS = 0.02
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

    async def step_through(self, steps: Iterator[None]) -> None:
        """Takes short steps on the event loop, or on a thread once one of them has been slow.

        A thread that makes many quick system calls spends its time handing over the GIL.
        """
        turn_began = step_began = time.perf_counter()
        for _ in steps:
            now = time.perf_counter()
            if now - step_began > _SLOW_STEP_SECONDS:
                await self.write(partial(_take_all, steps))
                return
            if now - turn_began > _ON_THE_LOOP_SECONDS:
                await anyio.lowlevel.checkpoint()
                self._stop.check()
                turn_began = time.perf_counter()
            step_began = time.perf_counter()

    async def write(self, work: Callable[[Hasher], Result], *, is_small: bool = False) -> Result:
        """Does work that must not be begun twice: on a thread, unless it is known to be small."""
        if is_small:
            return work(Hasher(self._known, never_stop))
        hasher = Hasher(self._known, self._stop.check)
        return await anyio.to_thread.run_sync(work, hasher, limiter=self._threads)


def _take_all(steps: Iterator[None], hasher: Hasher) -> None:
    for _ in steps:
        hasher.check()
