"""The executor that runs modules on the workers of a Dask cluster."""

import contextlib
from collections.abc import AsyncIterator, Mapping

import anyio
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan
from swaw_async.supervisor.executors.base import Attempt, Executor, Exit
from swaw_async.supervisor.executors.dask.connection import connect, unreachable
from swaw_async.supervisor.executors.dask.placement import Placement
from swaw_async.supervisor.executors.dask.remote_attempt import RemoteAttempt
from swaw_async.supervisor.executors.dask.workers import Fleet
from swaw_async.supervisor.executors.local import open_local_executor
from swaw_async.supervisor.executors.transfer.staging import Outfitter


class ClusterExecutor:
    def __init__(self, fleet: Fleet, placement: Placement, plan: Plan, here: Executor) -> None:
        self._fleet, self._placement, self._here = fleet, placement, here
        self._outfitter = Outfitter(plan)
        self._threads = sum(link.offer.threads for link in fleet.links.values())
        self._cpus = anyio.Semaphore(here.concurrency(None, len(plan.nodes))[0])

    def concurrency(self, wanted: int | None, callables: int) -> tuple[int, str | None]:
        # A remote attempt needs about as many open files here as a local one: logs and sockets.
        jobs, notice = self._here.concurrency(wanted or max(1, self._threads), callables)
        return jobs, ". Also ".join(filter(None, (notice, self._placement.notice))) or None

    def guard(self, lock_descriptor: int) -> None:
        self._here.guard(lock_descriptor)

    async def run(self, attempt: Attempt) -> Exit:
        if attempt.node.id in self._placement.remote:
            return await RemoteAttempt(self._fleet, self._outfitter, attempt).run()
        with anyio.CancelScope() as waiting, attempt.stop.timeout_paused():
            attempt.stop.watch(lambda _: waiting.cancel())
            await self._cpus.acquire()
        attempt.stop.watch(None)
        if waiting.cancelled_caught:
            return Exit(attempt.stop.reason)
        try:
            return await self._here.run(attempt)
        finally:
            self._cpus.release()


@contextlib.asynccontextmanager
async def open_executor_at(
    layout: Layout, plan: Plan, address: str, keys: Mapping[str, str] | None
) -> AsyncIterator[tuple[Executor, Plan]]:
    caller, placement = plan.request.caller, Placement(layout, plan)
    async with connect(address, caller, keys) as connection:
        fleet = Fleet(connection.client, address, connection.direct, connection.patience)
        try:
            try:
                await fleet.open(connection.start_seconds)
            except (OSError, ValueError) as error:  # ValueError: it has blocked a handler.
                raise unreachable(address, error) from None
            offers = [link.offer for link in fleet.links.values()]
            placement.check_resources(offers, is_own_cluster=keys is not None)
            plan = await anyio.to_thread.run_sync(placement.plan_for, fleet.platform)
            async with open_local_executor(caller.environment, caller.umask) as here:
                yield ClusterExecutor(fleet, placement, plan, here), plan
        finally:
            await fleet.close()
