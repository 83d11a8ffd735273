"""A Run's life: opening its executor and its record, supervising it, and closing both."""

import contextlib
from collections.abc import AsyncIterator, Mapping

import anyio
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.home.runs.store import RunStore, new_run_id
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import io_refusal
from swaw_async.protocol.events import RunStarted
from swaw_async.protocol.records import EVENTS_SCHEMA
from swaw_async.supervisor.calls import Rerun, describe_call
from swaw_async.supervisor.data.reuse import Product, supplied_products
from swaw_async.supervisor.data.run_state import DataFlow
from swaw_async.supervisor.executors.base import Executor
from swaw_async.supervisor.executors.local import open_local_executor
from swaw_async.supervisor.handle import Run
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.output.feed import Feed
from swaw_async.supervisor.recorder import Recorder
from swaw_async.supervisor.run import Supervisor
from swaw_async.supervisor.scheduling.forecast import Forecast
from swaw_async.system.clock import now_ms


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
    run_id = new_run_id()
    started = RunStarted(
        at_unix_ms=now_ms(),
        schema=EVENTS_SCHEMA,
        run_id=run_id,
        target=str(plan.request.target),
        callables=sum(node.callable for node in plan.nodes),
        jobs=jobs,
        expected_seconds=forecast.time_left({}, {}),
        call=describe_call(layout, plan.request, options),
        source_run_id=rerun.source_run_id if rerun else None,
        rerun=list(rerun.forced) if rerun else None,
    )
    return Recorder(layout, plan, started), forecast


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
                feed.put(recorder.started)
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
