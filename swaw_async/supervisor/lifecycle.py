"""A Run's life: opening its executor and its record, supervising it, and closing both."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.home.runs.leftovers import clear_leftovers
from swaw_async.home.runs.store import RunStore
from swaw_async.home.runs.uses import note_use, without_pruning
from swaw_async.home.sdist_rules import add_sdist_rules
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import io_refusal, quoted, refuse
from swaw_async.protocol.events import RunStarted
from swaw_async.protocol.records import EVENTS_SCHEMA
from swaw_async.protocol.wording import some_of
from swaw_async.supervisor.attempts import RunContext
from swaw_async.supervisor.calls import Rerun, describe_call
from swaw_async.supervisor.data.cache.options import CacheOptions, cache_options
from swaw_async.supervisor.data.reuse import EarlierResults, Supplied, runs_of, supplied_files
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.executors.base import Executor
from swaw_async.supervisor.executors.local import open_local_executor
from swaw_async.supervisor.handle import Run
from swaw_async.supervisor.limits import capacity_for, unused_resource_notice
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.output.feed import Feed
from swaw_async.supervisor.recorder import Recorder
from swaw_async.supervisor.run import Supervisor
from swaw_async.supervisor.scheduling.capacity import Capacity
from swaw_async.supervisor.scheduling.forecast import Forecast
from swaw_async.supervisor.scheduling.policies.candidates import critical_path
from swaw_async.system.clock import now_ms

if TYPE_CHECKING:
    from swaw_async.supervisor.audit.run_audit import Audit


@dataclass
class _Lifecycle:
    """Owns a Run's executor and record. Once `ready` is set, there is a `run` or an `error`."""

    layout: Layout
    plan: Plan
    options: RunOptions
    rerun: Rerun | None
    feed: Feed
    ready: anyio.Event = field(default_factory=anyio.Event)
    run: Run | None = None
    error: Exception | None = None
    # For each node that runs on another machine, its cluster's identity.
    clusters: dict[str, str] = field(default_factory=dict)
    # What was found or changed as the Run was created.
    notices: list[str | None] = field(default_factory=list)
    supervisor: Supervisor | None = None
    audit: "Audit | None" = None

    async def supervise(self) -> None:
        """Takes the Run from start to end. No scope cancels this; `Run.cancel` ends it early."""
        with anyio.CancelScope(shield=True), contextlib.ExitStack() as afterwards:
            afterwards.callback(self.feed.end)
            afterwards.callback(self.ready.set)
            try:
                caching = cache_options(self.layout, self.plan.request.caller, self.options)
                capacity = capacity_for(self.plan, self.options)
                if self.options.audit:
                    self.audit = await anyio.to_thread.run_sync(self._open_audit)
                    afterwards.callback(self.audit.close)
                async with self._open_executor() as executor:
                    jobs, notice = executor.concurrency(self.options.jobs, self.plan.most_at_once)
                    capacity = capacity._replace(jobs=jobs)
                    context = await anyio.to_thread.run_sync(
                        self._create, executor, capacity, caching
                    )
                    unused = unused_resource_notice(self.plan.nodes, self.options.resources)
                    supervisor = self.supervisor = Supervisor(context)
                    self.run = Run(context, supervisor)
                    afterwards.callback(supervisor.ended.set)
                    afterwards.callback(context.recorder.journal.close)
                    afterwards.callback(context.state.leftovers.close)
                    executor.guard(context.recorder.journal.descriptor)
                    executor.keep_notes(context.state.leftovers.add)
                    self.feed.put(context.recorder.started)
                    for message in filter(
                        None, (self._order_notice(), notice, unused, *self.notices)
                    ):
                        supervisor.notify(message)
                    context.state.notify = supervisor.notify
                    async with self._open_shared_cache(context.state):
                        await supervisor.run(on_begin=self.ready.set)
                    await supervisor.conclude_audit()
            except Exception as error:
                if self.run is not None:
                    raise
                self.error = io_refusal(error) if isinstance(error, OSError) else error
            else:
                self.feed.put(await anyio.to_thread.run_sync(supervisor.write_record))

    def _open_audit(self) -> "Audit":
        from swaw_async.supervisor.audit.run_audit import Audit  # Few Runs need it.

        return Audit(self.layout, self.plan)

    def _order_notice(self) -> str | None:
        if (seed := self.options.shuffle) is not None:
            return f"shuffled with the seed {seed}; --shuffle {seed} repeats this order"
        if self.rerun and self.rerun.own_policy and self.options.policy is critical_path:
            name = quoted(self.rerun.own_policy)
            return f"the earlier Run's policy, {name}, is not taken over; --policy gives it again"
        return None

    def _notify(self, message: str) -> None:
        if self.supervisor is not None:
            self.supervisor.notify(message)

    @contextlib.asynccontextmanager
    async def _open_executor(self) -> AsyncIterator[Executor]:
        """Opens the executor. A cluster of another platform changes the plan's releases."""
        if self.options.dask is None:
            with open_local_executor(self.plan.request.caller) as local:
                yield local
        else:
            from swaw_async.supervisor.executors.dask.opening import LOCAL, open_cluster_executor

            async with open_cluster_executor(
                self.layout, self.plan, self.options, self._notify
            ) as cluster:
                self.plan = cluster.plan
                if self.options.dask != LOCAL:
                    self.clusters = dict.fromkeys(cluster.remote_ids, cluster.identity)
                yield cluster

    @contextlib.asynccontextmanager
    async def _open_shared_cache(self, state: RunState) -> AsyncIterator[None]:
        options, bound = state.cache_options.shared, state.cache_options.bound
        if options is None or not state.upstream.keyed:
            yield
            return
        from swaw_async.supervisor.data.cache.shared import open_shared_cache

        caller = self.plan.request.caller
        async with open_shared_cache(self.layout, caller, options, bound) as state.shared:
            state.shared.notify = state.notify
            yield

    def _create(self, executor: Executor, capacity: Capacity, caching: CacheOptions) -> RunContext:
        """Puts the Run on record, and keeps it out of the project's sdist. It blocks."""
        self._clear_leftovers()
        context = self._record(executor, capacity, caching)
        with contextlib.suppress(OSError):  # A project that cannot be written to can still run.
            self.notices.append(add_sdist_rules(self.layout))
        return context

    def _clear_leftovers(self) -> None:
        """Ends the modules of dead Runs. One that may have some left is not repeated."""
        for run_id, pids in clear_leftovers(self.layout).items():
            listed = some_of([str(pid) for pid in pids], 10)
            cause = f"the dead Run {run_id} may still have processes ({listed})"
            step = "swaw cannot prove that, or cannot end them; look at them with ps, and end them"
            if self.rerun is not None and self.rerun.source_run_id == run_id:
                raise refuse("still-running", f"{cause}: {step}")
            self.notices.append(f"{cause}: {step}")

    def _record(self, executor: Executor, capacity: Capacity, caching: CacheOptions) -> RunContext:
        source = self.plan.request.from_run
        if source is None:
            return self._new_context(executor, capacity, caching, Supplied())
        with without_pruning(self.layout):
            supplied = supplied_files(self.plan, RunStore(self.layout).find(source))
            context = self._new_context(executor, capacity, caching, supplied)
            with contextlib.suppress(OSError):  # The journal will tell of a full disk.
                note_use(context.recorder.directory, runs_of(supplied.files))
        return context

    def _new_context(
        self, executor: Executor, capacity: Capacity, caching: CacheOptions, supplied: Supplied
    ) -> RunContext:
        layout, plan, options, rerun = self.layout, self.plan, self.options, self.rerun
        forecast = Forecast(layout, plan, capacity, options.policy, options.shuffle)
        started = RunStarted(
            run_id=RunStore(layout).new_id(),
            at_unix_ms=now_ms(),
            schema=EVENTS_SCHEMA,
            target=str(plan.request),
            callables=sum(node.callable for node in plan.nodes),
            jobs=capacity.jobs,
            expected_seconds=forecast.time_left({}, {}),
            call=describe_call(layout, plan, options),
            source_run_id=rerun.source_run_id if rerun else None,
            rerun=list(rerun.forced) if rerun else None,
        )
        recorder = Recorder(layout, plan, started)
        earlier = EarlierResults()
        if rerun is not None and not options.audit:
            is_refreshing = options.refresh_cache and not rerun.options.refresh_cache
            found = rerun.reusable, rerun.declined, rerun.reuse_all
            earlier = EarlierResults(
                *found, frozenset(rerun.forced), is_refreshing, rerun.for_instances
            )
        state = RunState(layout, plan, recorder.directory, caching, earlier, supplied)
        state.leftovers.open()
        state.clusters = self.clusters
        state.has_remote_writers = bool(self.clusters) and options.shared_files
        if self.audit is not None:
            self.audit.begin(recorder.directory, state.upstream)
        parts = forecast, recorder, executor, state, self.feed, self.audit
        return RunContext(layout, plan, options, *parts)


@contextlib.asynccontextmanager
async def start_run(
    layout: Layout, plan: Plan, options: RunOptions, rerun: Rerun | None, with_output: bool
) -> AsyncIterator[Run]:
    """Starts a Run. The block's end waits for it, and an error in the block cancels it first."""
    lifecycle = _Lifecycle(layout, plan, options.with_a_seed(), rerun, Feed(with_output))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lifecycle.supervise)
        try:
            await lifecycle.ready.wait()
            if lifecycle.run is not None:
                yield lifecycle.run
                lifecycle.feed.abandon()
                await lifecycle.run.wait()
        except Exception as error:
            lifecycle.error = error  # It is raised below, since the task group would wrap it.
        finally:
            lifecycle.feed.abandon()
            with anyio.CancelScope(shield=True):
                await lifecycle.ready.wait()
            if lifecycle.run is not None:
                lifecycle.run.cancel()
    if lifecycle.error is not None:
        raise lifecycle.error
