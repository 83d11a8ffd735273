"""What swaw keeps in a Dask worker: the releases, and a desk for each Run that uses it."""

import asyncio
import contextlib
import functools
import os
import time
from typing import Any

from distributed import WorkerPlugin

from swaw_async.protocol.platforms import platform_target_id
from swaw_async.supervisor.executors.dask.wire import HANDLER, POLL_SECONDS, seal, unseal
from swaw_async.supervisor.executors.dask.worker_attempt import NOWHERE, Job, Surroundings
from swaw_async.supervisor.executors.transfer.chunks import BadParcel
from swaw_async.supervisor.executors.transfer.release_cache import Shelf
from swaw_async.supervisor.process.base import open_spawner

_IDLE_SECONDS = 3 * POLL_SECONDS


class Desk:
    """One Run's jobs on this worker, and the news that its supervisor has yet to fetch."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        spawner = self._stack.enter_context(open_spawner())
        self.surroundings = Surroundings(spawner, dict(os.environ))
        self.jobs: dict[int, tuple[Job, asyncio.Task[None]]] = {}
        self.heard_at = time.monotonic()
        self._news: list[tuple[Any, ...]] = []
        self._poll: asyncio.Event | None = None

    def post(self, *news: Any) -> None:
        self._news.append(news)
        if self._poll is not None:
            self._poll.set()

    async def poll(self, is_first: bool) -> list[tuple[Any, ...]]:
        if is_first:  # An earlier link may have broken with claims on their way.
            self._news = [(ticket, "claim") for ticket in self.jobs]
        mine = self._poll = asyncio.Event()
        if not self._news:
            timer = asyncio.get_running_loop().call_later(POLL_SECONDS, mine.set)
            await mine.wait()
            timer.cancel()
        if self._poll is not mine:
            return []
        news, self._news = self._news, []
        return news

    def give_up(self, ticket: int, why: str) -> None:
        if ticket in self.jobs and not (task := self.jobs[ticket][1]).cancelling():
            task.cancel()
            self.post(ticket, "gone", why)

    async def close(self, why: str) -> None:
        for ticket in self.jobs:
            self.give_up(ticket, why)
        if self.jobs:
            await asyncio.wait([task for _, task in self.jobs.values()])
        if self._poll is not None:
            self._poll.set()
        self._stack.close()


class Station(WorkerPlugin):
    def setup(self, worker: Any) -> None:
        self._worker = worker
        self._root = os.path.realpath(os.path.join(worker.local_directory, "swaw"))
        self._shelf = Shelf(os.path.join(self._root, "releases"))
        with open(os.path.join(self._root, NOWHERE), "wb"):
            pass
        self._desks: dict[str, Desk] = {}
        self._is_closed = False
        self._tidying = asyncio.create_task(self._close_idle_desks())
        worker.handlers[HANDLER] = self._handle

    def describe(self) -> dict[str, Any]:
        state = self._worker.state
        return {
            "platform": platform_target_id(),
            "threads": state.nthreads,
            "resources": dict(state.total_resources),
        }

    def _desk(self, run: str) -> Desk:
        if self._is_closed:
            raise OSError("the worker is shutting down")
        if run not in self._desks:
            self._desks[run] = Desk()
        return self._desks[run]

    async def serve(self, key: tuple[str, str, int]) -> None:
        if self._worker.state.tasks[key].state == "cancelled":  # `transition` came too early.
            return
        run, _, ticket = key
        desk = self._desk(run)
        post = functools.partial(desk.post, ticket)
        job = Job(self._root, self._shelf, desk.surroundings, post)
        task = asyncio.create_task(job.carry_out())
        desk.jobs[ticket] = job, task
        post("claim")
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            desk.give_up(ticket, "it is shutting down")
            await asyncio.wait([task])
            raise
        finally:
            del desk.jobs[ticket]
        if not task.cancelled() and (error := task.exception()):
            post("gone", _explain(error))

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        """Dask cancels a task when its supervisor lets go of it or dies, but leaves it running."""
        is_cancel = start == "executing" and finish in ("released", "cancelled")
        if is_cancel and isinstance(key, tuple) and key[0] in self._desks:
            self._desks[key[0]].give_up(key[-1], "its Dask task was cancelled")

    async def _handle(self, request: memoryview) -> object:
        try:
            return seal((None, await self._answer(*unseal(request))))
        except (OSError, BadParcel, UnicodeError) as error:
            return seal((_explain(error), None))

    async def _answer(self, run: str, verb: str, ticket: int, *arguments: Any) -> object:
        if verb == "close":
            if run in self._desks:
                await self._desks.pop(run).close("the Run has ended")
            return None
        if verb == "poll":
            (is_first,) = arguments
            if not is_first and run not in self._desks:
                return None
            desk = self._desk(run)
            desk.heard_at = time.monotonic()
            return await desk.poll(is_first)
        if run not in self._desks or ticket not in self._desks[run].jobs or verb not in Job.VERBS:
            raise OSError("the attempt was given up")
        return await getattr(self._desks[run].jobs[ticket][0], verb)(*arguments)

    async def _close_idle_desks(self) -> None:
        """A supervisor that was killed has not closed its desk."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            for run, desk in list(self._desks.items()):
                is_idle = not desk.jobs and time.monotonic() - desk.heard_at > _IDLE_SECONDS
                if is_idle and run in self._desks:
                    await self._desks.pop(run).close("its supervisor is silent")

    async def teardown(self, worker: Any) -> None:
        self._is_closed = True
        self._tidying.cancel()
        while self._desks:
            await self._desks.popitem()[1].close("it is shutting down")


def _explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


async def station_of(worker: Any) -> Station:
    if HANDLER not in worker.plugins:
        try:
            await worker.plugin_add(plugin=Station(), name=HANDLER, catch_errors=False)
        except OSError:
            del worker.plugins[HANDLER]
            raise
    station: Station = worker.plugins[HANDLER]
    return station
