"""The executor that runs modules on the workers of a Dask cluster."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager

import anyio
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan
from swaw_async.protocol.each.ids import template_id
from swaw_async.supervisor.executors.base import Attempt, Executor, Exit
from swaw_async.supervisor.executors.dask.connection import connect, unreachable
from swaw_async.supervisor.executors.dask.placement import Placement
from swaw_async.supervisor.executors.dask.remote_attempt import RemoteAttempt
from swaw_async.supervisor.executors.dask.workers import Workers
from swaw_async.supervisor.executors.local import open_local_executor
from swaw_async.supervisor.executors.transfer.staging import CallStager


class ClusterExecutor:
    def __init__(self, workers: Workers, placement: Placement, plan: Plan, local: Executor) -> None:
        self._workers, self._placement, self._local = workers, placement, local
        self._stager = CallStager(plan)
        self._threads = sum(channel.info.threads for channel in workers.channels.values())
        local_jobs, _ = local.concurrency(None, plan.most_at_once)
        self._cpus = anyio.Semaphore(local_jobs)

    def concurrency(self, wanted: int | None, callables: int) -> tuple[int, str | None]:
        # A remote attempt needs about as many open files here as a local one: logs and sockets.
        jobs, notice = self._local.concurrency(wanted or max(1, self._threads), callables)
        return jobs, ". Also ".join(filter(None, (notice, self._placement.notice))) or None

    def guard(self, lock_descriptor: int) -> Callable[[], None]:
        return self._local.guard(lock_descriptor)

    def keep_notes(self, keep: Callable[[bytes], None]) -> None:
        self._local.keep_notes(keep)

    async def run(self, attempt: Attempt) -> Exit:
        if attempt.is_probe or attempt.node.contract.ready:  # They would keep a CPU from others.
            return await self._local.run(attempt)
        if template_id(attempt.node.id) in self._placement.remote:
            return await RemoteAttempt(self._workers, self._stager, attempt).run()
        waiting = anyio.CancelScope()
        stop = attempt.stop
        with waiting, stop.timeout_paused(), stop.watched_by(lambda _: waiting.cancel()):
            await self._cpus.acquire()
        if waiting.cancelled_caught:
            return Exit(stop.reason)
        try:
            return await self._local.run(attempt)
        finally:
            self._cpus.release()


@asynccontextmanager
async def open_executor_at(
    layout: Layout, plan: Plan, address: str, keys: Mapping[str, str] | None
) -> AsyncIterator[tuple[Executor, Plan]]:
    caller, placement = plan.request.caller, Placement(layout, plan)
    async with connect(address, caller, keys) as scheduler, aclosing(Workers(scheduler)) as workers:
        try:
            await workers.open()
        except (OSError, ValueError) as error:  # A ValueError means that a handler is blocked.
            raise unreachable(address, error) from None
        infos = [channel.info for channel in workers.channels.values()]
        placement.check_resources(infos, is_own_cluster=keys is not None)
        plan = await anyio.to_thread.run_sync(placement.plan_for, workers.platform)
        with open_local_executor(caller) as local:
            yield ClusterExecutor(workers, placement, plan, local), plan
