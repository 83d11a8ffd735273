"""Starts a Run and hands it to its caller."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
import anyio.to_thread

from swaw_async.api.calls import describe_call
from swaw_async.home.layout import Layout
from swaw_async.home.runs.record import RunRecord
from swaw_async.home.runs.store import RunStore
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import io_refusal
from swaw_async.protocol.records import Event, NodeOutput
from swaw_async.supervisor.data.reuse import Product, Reusable, supplied_products
from swaw_async.supervisor.data.run_state import DataFlow
from swaw_async.supervisor.executors.base import Executor
from swaw_async.supervisor.executors.local import open_local_executor
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.output.feed import Feed
from swaw_async.supervisor.recorder import Recorder
from swaw_async.supervisor.run import Supervisor
from swaw_async.supervisor.scheduling.forecast import Forecast


@dataclass(frozen=True, slots=True)
class Rerun:
    """A recorded call, planned again for a resume or a replay."""

    plan: Plan
    options: RunOptions
    source_run_id: str
    reusable: Mapping[str, Reusable] = field(default_factory=dict, repr=False)
    # The nodes that a resume was told to run again.
    forced: tuple[str, ...] = ()


class Run:
    """A Run under way."""

    def __init__(self, plan: Plan, recorder: Recorder, supervisor: Supervisor, feed: Feed) -> None:
        self.id = recorder.id
        self.directory = recorder.directory
        self.plan = plan
        self._supervisor = supervisor
        self._feed = feed
        self._record: RunRecord | None = None
        self._ended = anyio.Event()

    async def batches(self) -> AsyncIterator[list[Event | NodeOutput]]:
        """Like `events`, but all that has piled up comes at once."""
        while batch := await self._feed.take():
            yield batch

    async def events(self) -> AsyncIterator[Event | NodeOutput]:
        """Each event once, from `run-started` to `run-ended`, and output if that was asked for."""
        async for batch in self.batches():
            for item in batch:
                yield item

    def cancel(self, why: str = "cancelled", *, force: bool = False) -> None:
        """Stops new starts and ends the modules: after the grace time, or with `force` at once."""
        self._supervisor.cancel(why, force=force)

    def time_left(self) -> float | None:
        """Seconds, judged by earlier Runs; None if there were none."""
        return self._supervisor.time_left()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    async def wait(self) -> RunRecord:
        """The final record."""
        await self._ended.wait()
        if self._record is None:
            raise RuntimeError("the supervisor failed")
        return self._record


@contextlib.asynccontextmanager
async def _open_executor(
    layout: Layout, plan: Plan, options: RunOptions
) -> AsyncIterator[tuple[Executor, Plan]]:
    """Also gives the plan as it will run, which on a cluster may name other releases."""
    if options.dask is None:
        caller = plan.request.caller
        async with open_local_executor(caller.environment, caller.umask) as executor:
            yield executor, plan
    else:
        from swaw_async.supervisor.executors.dask.opening import open_cluster_executor

        async with open_cluster_executor(layout, plan, options.dask, options.jobs) as opened:
            yield opened


def _create(
    layout: Layout, plan: Plan, options: RunOptions, jobs: int, rerun: Rerun | None
) -> tuple[Recorder, Forecast]:
    forecast = Forecast(layout, plan, jobs, options.policy)
    facts: dict[str, Any] = {
        "callables": sum(node.callable for node in plan.nodes),
        "jobs": jobs,
        "expectedSeconds": forecast.time_left({}, {}),
        "call": describe_call(layout, plan.request, options),
    }
    if rerun is not None:
        facts |= {"sourceRunId": rerun.source_run_id, "rerun": list(rerun.forced)}
    return Recorder(layout, plan, facts), forecast


async def _supervise(
    layout: Layout,
    plan: Plan,
    options: RunOptions,
    rerun: Rerun | None,
    feed: Feed,
    started: "list[Run | Exception]",
    ready: anyio.Event,
) -> None:
    """Owns the executor and the record, and is never cancelled: `Run.cancel` ends it early."""
    with anyio.CancelScope(shield=True), contextlib.ExitStack() as afterwards:
        afterwards.callback(feed.end)
        afterwards.callback(ready.set)
        try:
            supplied: Mapping[str, Product] = {}
            if source := plan.request.from_run:
                supplied = await anyio.to_thread.run_sync(
                    lambda: supplied_products(plan, RunStore(layout).find(source))
                )
            async with _open_executor(layout, plan, options) as (executor, plan):
                jobs, notice = executor.concurrency(options.jobs, len(plan.nodes))
                recorder, forecast = await anyio.to_thread.run_sync(
                    _create, layout, plan, options, jobs, rerun
                )
                reusable = rerun.reusable if rerun else {}
                data = DataFlow(layout, plan, recorder.directory, options.cache, reusable, supplied)
                supervisor = Supervisor(
                    layout, plan, options, forecast, recorder, executor, data, feed
                )
                started.append(run := Run(plan, recorder, supervisor, feed))
                afterwards.callback(run._ended.set)
                afterwards.callback(recorder.journal.close)
                executor.guard(recorder.journal.descriptor)
                feed.put(recorder.first_event)
                if notice:
                    supervisor.notice(notice)
                ready.set()
                await supervisor.run()
        except Exception as error:
            if started:
                raise
            started.append(io_refusal(error) if isinstance(error, OSError) else error)
            return
        run._record, last_event = await anyio.to_thread.run_sync(supervisor.complete)
        feed.put(last_event)


@contextlib.asynccontextmanager
async def start_run(
    layout: Layout, plan: Plan, options: RunOptions, rerun: Rerun | None, with_output: bool
) -> AsyncIterator[Run]:
    feed, ready = Feed(with_output), anyio.Event()
    started: list[Run | Exception] = []
    failure: Exception | None = None
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_supervise, layout, plan, options, rerun, feed, started, ready)
        try:
            await ready.wait()
            if isinstance(started[0], Exception):
                raise started[0]
            yield started[0]
            feed.abandon()
            await started[0].wait()
        except Exception as error:
            failure = error  # Raised below, since the task group would wrap it.
        finally:
            feed.abandon()
            with anyio.CancelScope(shield=True):
                await ready.wait()
            if started and isinstance(started[0], Run):
                started[0].cancel()
    if failure is not None:
        raise failure
