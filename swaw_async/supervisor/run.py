"""Drives the scheduler from an anyio task group, and records all that it decides."""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterable

import anyio
import anyio.lowlevel
import anyio.to_thread

from swaw_async.home.cache.durations import store_durations
from swaw_async.home.layout import Layout
from swaw_async.home.runs.record import CANCEL_FILE, RunRecord
from swaw_async.planner.plan import Plan
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.events import (
    Event,
    NodeEnded,
    NodeRetrying,
    NodeStarted,
    Notice,
    Provenance,
    RunStopping,
)
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.attempts import Attempts, Outcome
from swaw_async.supervisor.data.run_state import DataFlow
from swaw_async.supervisor.executors.base import Executor, StopRequest
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.output.feed import Feed
from swaw_async.supervisor.recorder import Recorder, storage_error
from swaw_async.supervisor.scheduling.forecast import Forecast
from swaw_async.supervisor.scheduling.scheduler import (
    Delay,
    Instruction,
    Scheduler,
    Settle,
    Start,
)
from swaw_async.system.clock import now_ms

_TICK_SECONDS = 0.1
_SYNC_SECONDS = 1.0
# How long clean-ups may go on after the whole Run has timed out.
CLEANUP_SECONDS = 60.0
_WITHOUT_A_PROCESS = (Reason.RESUMED, Reason.CACHED)


class Supervisor:
    def __init__(
        self,
        layout: Layout,
        plan: Plan,
        options: RunOptions,
        forecast: Forecast,
        recorder: Recorder,
        executor: Executor,
        data: DataFlow,
        feed: Feed,
    ) -> None:
        self._layout, self._plan, self._options = layout, plan, options
        self._recorder, self._data, self._feed = recorder, data, feed
        self._forecast = forecast
        self._scheduler = Scheduler(
            forecast.tasks, forecast.priorities, forecast.jobs, options.fail_fast
        )
        self._attempts = Attempts(
            layout, plan, recorder, executor, data, feed, self._emit, self._halt_soon
        )
        self._tasks = anyio.create_task_group()
        self._loop = asyncio.get_running_loop()
        self._finished = anyio.Event()
        self._stops: dict[int, StopRequest] = {}
        self._delays: dict[int, asyncio.TimerHandle] = {}
        self._begun: dict[int, tuple[int, int]] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._results: dict[str, NodeResult] = {}
        self._durations: dict[str, float] = {}
        self._error: str | None = None
        self._is_halted = self._has_begun = False
        self._early_cancels: list[tuple[str, bool]] = []

    async def run(self) -> None:
        """Returns when every node has its state. `cancel` hastens that; cancelling is a bug."""
        try:
            async with self._tasks:
                self._has_begun = True
                self._carry_out(self._scheduler.begin())
                for why, force in self._early_cancels:
                    self.cancel(why, force=force)
                await self._keep_watch()
        finally:
            for timer in self._delays.values():
                timer.cancel()

    def cancel(self, why: str, *, force: bool = False) -> None:
        if not self._has_begun:
            self._early_cancels.append((why, force))
        elif not self._scheduler.finished:
            self._error = self._error or why
            self._emit(RunStopping(now_ms(), why, force))
            spare = not self._is_halted
            self._carry_out(self._scheduler.cancel(force=force, spare_cleanups=spare))

    def time_left(self) -> float | None:
        now = now_ms()
        elapsed = {index: (now - self._begun[index][0]) / 1000 for index in self._stops}
        return self._forecast.time_left(self._results, elapsed)

    def _halt_soon(self, error: OSError) -> None:
        """Nothing may start that cannot be recorded, not even a clean-up."""
        if not self._is_halted:
            self._is_halted = True
            self._error = storage_error(error)
            self._loop.call_soon(self.cancel, self._error)

    def _emit(self, event: Event) -> None:
        try:
            self._recorder.journal.append(event)
        except OSError as error:
            self._halt_soon(error)
        self._feed.put(event)

    def notice(self, message: str) -> None:
        self._emit(Notice(now_ms(), message))

    async def _keep_watch(self) -> None:
        timeout, journal = self._options.timeout, self._recorder.journal
        timers = []
        if timeout is not None:
            why = f"the Run timed out after {format_duration(timeout)}"
            at_last = timeout + self._options.grace + CLEANUP_SECONDS
            timers.append(self._loop.call_later(timeout, self.cancel, why))
            timers.append(self._loop.call_later(at_last, lambda: self.cancel(why, force=True)))
        cancel_file = os.path.join(self._recorder.directory, CANCEL_FILE)
        cancels_heard, synced_at = 0, time.monotonic()
        while not self._scheduler.finished:
            with anyio.move_on_after(_TICK_SECONDS):
                await self._finished.wait()
            # `swaw runs cancel` appends a byte each time, from whatever process it runs in.
            with contextlib.suppress(OSError):
                if (cancels := os.stat(cancel_file).st_size) > cancels_heard:
                    cancels_heard = cancels
                    self.cancel("cancelled by `swaw runs cancel`", force=cancels > 1)
            if time.monotonic() - synced_at > _SYNC_SECONDS:
                try:
                    await anyio.to_thread.run_sync(journal.sync)
                except OSError as error:
                    self._halt_soon(error)
                synced_at = time.monotonic()
        for timer in timers:
            timer.cancel()

    def _carry_out(self, instructions: Iterable[Instruction], keep: bool = False) -> Start | None:
        """With `keep`, the first start is left to the caller, which saves creating a task."""
        kept = None
        for instruction in instructions:
            index = instruction.task
            if isinstance(instruction, Start):
                self._note_start(instruction)
                if keep and kept is None:
                    kept = instruction
                else:
                    self._tasks.start_soon(self._work, instruction)
            elif isinstance(instruction, Settle):
                self._note_result(instruction)
            elif isinstance(instruction, Delay):
                self._note_delay(instruction)
            else:
                self._stops[index].request(Reason.CANCELLED, instruction.force)
        if self._scheduler.finished:
            self._finished.set()
        return kept

    async def _work(self, start: Start | None) -> None:
        while start is not None:
            index, node = start.task, self._plan.nodes[start.task]
            stop, began = self._stops[index], time.monotonic()
            if self._is_halted:
                stop.request(Reason.CANCELLED)
            outcome = self._outcomes[index] = await self._attempts.run(node, start.attempt, stop)
            if outcome.exit_code is None:
                await anyio.lowlevel.checkpoint()  # It may have failed without ever waiting.
            elif outcome.succeeded and outcome.reason is None:
                self._durations[node.id] = time.monotonic() - began
            self._stops.pop(index).close()
            instructions = self._scheduler.ended(index, outcome.succeeded, outcome.reason)
            start = self._carry_out(instructions, keep=True)

    def _note_start(self, start: Start) -> None:
        index, now = start.task, now_ms()
        self._stops[index] = StopRequest(self._options.grace)
        self._begun[index] = (self._begun[index][0] if start.attempt > 1 else now, start.attempt)
        node_id = self._plan.nodes[index].id
        reusing = start.attempt == 1 and node_id in self._data.reusable
        self._emit(NodeStarted(now, node_id, start.attempt, reusing))

    def _note_delay(self, delay: Delay) -> None:
        index, outcome = delay.task, self._outcomes[delay.task]
        assert outcome.reason is not None
        node_id, attempt = self._plan.nodes[index].id, self._begun[index][1]
        failure = outcome.reason, outcome.exit_code, outcome.message
        self._emit(NodeRetrying(now_ms(), node_id, attempt, *failure, delay.seconds))
        self._delays[index] = self._loop.call_later(
            delay.seconds, lambda: self._carry_out(self._scheduler.retry_due(index))
        )

    def _note_result(self, settle: Settle) -> None:
        node_id, now = self._plan.nodes[settle.task].id, now_ms()
        result = NodeResult(settle.state, settle.reason, blocked_by=settle.blocked_by)
        provenance = Provenance()
        if outcome := self._outcomes.pop(settle.task, None):
            result.started_at_ms, attempts = self._begun.pop(settle.task)
            result.attempts = 0 if settle.reason in _WITHOUT_A_PROCESS else attempts
            result.completed_at_ms, result.exit_code = now, outcome.exit_code
            result.outputs, result.message = outcome.outputs, outcome.message
            provenance = outcome.provenance
        self._results[node_id] = result
        self._data.settled(node_id, result, provenance)
        self._emit(NodeEnded(now, node_id, result, provenance))

    def complete(self) -> tuple[RunRecord, Event]:
        """Writes the final record. It blocks, so it belongs on a thread."""
        nodes = {node.id: self._results[node.id] for node in self._plan.nodes if node.callable}
        error = self._error
        exit_code: int | None = int(any(n.state in ("failed", "blocked") for n in nodes.values()))
        if self._plan.mode == "node":
            (only,) = nodes.values()
            exit_code = only.exit_code
            if only.state != "succeeded" and only.reason not in (Reason.EXIT, Reason.SIGNAL):
                error = error or only.message or str(only.reason)
            elif not self._is_halted:
                error = None  # The module had exited by itself before the cancel reached it.
        elif self._durations:
            store_durations(self._layout, self._durations)
        return self._recorder.complete(nodes, exit_code, error)
