"""One attempt of one node, from its directory to its outcome."""

import errno
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.home.modules.releases import Release, verify_directory
from swaw_async.home.runs.record import log_stem
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.events import Event, Provenance, ReuseDeclined
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import Usage
from swaw_async.protocol.settings import EMPTY, INPUT_LIST, NO_CONTRACT, input_variable
from swaw_async.supervisor.data.node import NodeData
from swaw_async.supervisor.data.outputs import Recorded
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.data.variables import own_variables
from swaw_async.supervisor.executors.base import Attempt, Executor, Exit, NodeFailure, StopRequest
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.output.capture import Capture, ErrorHandler
from swaw_async.supervisor.output.feed import Feed
from swaw_async.supervisor.output.secret_forms import secret_values
from swaw_async.supervisor.output.structured_log import MaskedLog
from swaw_async.supervisor.recorder import Recorder, storage_error
from swaw_async.supervisor.scheduling.forecast import Forecast
from swaw_async.system.clock import now_ms
from swaw_async.system.streams import PLAIN

if TYPE_CHECKING:
    from swaw_async.supervisor.audit.run_audit import Audit

_LOG_CHUNK = 256 * 1024
_STORAGE_ERRORS = (errno.ENOSPC, errno.EFBIG, errno.EROFS, errno.EIO, getattr(errno, "EDQUOT", 0))


@dataclass(frozen=True, slots=True)
class RunContext:
    """The parts of one Run that its supervisor and its attempts work with."""

    layout: Layout
    plan: Plan
    options: RunOptions
    forecast: Forecast
    recorder: Recorder
    executor: Executor
    state: RunState
    feed: Feed
    audit: "Audit | None" = None


@dataclass(slots=True)
class Outcome:
    """How one attempt ended. A success has a `reason` only if its work had been done before."""

    succeeded: bool
    reason: Reason | None
    exit_code: int | None
    message: str | None = None
    outputs: Recorded = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)
    usage: Usage | None = None


class Attempts:
    def __init__(
        self,
        context: RunContext,
        emit: Callable[[Event], None],
        halt: ErrorHandler,
        on_ready: Callable[[PlanNode, Provenance], None],
        lock_variables: Callable[[PlanNode], Mapping[str, str]],
    ) -> None:
        """`halt` is called when the Run's directory cannot be written."""
        self._context, self._emit, self._halt = context, emit, halt
        self._on_ready, self._lock_variables = on_ready, lock_variables
        self._verified: dict[str, Release] = {}
        # That of the last call of each attempt that is under way.
        self._usage: dict[str, Usage] = {}
        self._secrets = secret_values(context.plan)
        self._run_variables = {
            "SWAW_HOME": context.layout.root,
            "SWAW_HARNESS_USER_HOME": context.layout.user_home,
            "SWAW_RUN_ID": context.recorder.id,
            "SWAW_RUN_DIR": context.recorder.directory,
            "SWAW_PROJECT_DIR": context.layout.project,
            "SWAW_CALLER_DIR": context.plan.request.caller.directory,
        }

    async def run(self, node: PlanNode, number: int, stop: StopRequest) -> Outcome:
        data = None
        streams = self._context.options.streams
        if streams and node.contract.cache is not None and streams.gives_input(node.id):
            node = node._replace(contract=node.contract._replace(cache=None))
        try:
            await self._wait_for_reader(stop)
            directory = self._context.recorder.make_directory(node.id)
            if self._is_never_reused(node):
                outcome = await self._run_module(node, number, directory, None, stop)
                outcome.provenance.unfit = "it works in the project and has no sources"
                outcome.usage = self._usage.pop(node.id, None)
                return outcome
            if NodeData.is_needed(self._context.state, node):
                data = NodeData(self._context.state, node, directory, number, stop)
            if data is not None and (reuse := await data.prepare()):
                if data.hit is not None and data.hit.logs:
                    await self._show_again(node.id, data.hit.logs, data.log_stem, stop)
                outcome = Outcome(True, reuse, 0)
            else:
                with self._context.state.readings.writing():
                    outcome = await self._run_module(node, number, directory, data, stop)
                if data is not None and not outcome.succeeded:
                    await data.note_failure(outcome.reason)
        except (NodeFailure, OSError) as error:
            outcome = self.failure(error, exit_code=None)
        if data is not None:
            outcome.provenance = data.close()
            outcome.outputs = data.outputs.recorded if outcome.succeeded else {}
        outcome.usage = self._usage.pop(node.id, None)
        return outcome

    def _is_never_reused(self, node: PlanNode) -> bool:
        """Whether this is one named task that declares no files, and so needs no fingerprint.

        Once it has succeeded, its Run has nothing left to resume.
        """
        plan = self._context.plan
        if not (plan.request.names and plan.is_one_node) or node.exec_directory is None:
            return False
        declares_files = node.contract._replace(pass_arguments=None) != NO_CONTRACT
        is_reusable = node.id in self._context.state.earlier.reusable
        return not (declares_files or node.item_path or is_reusable)

    def failure(self, error: NodeFailure | OSError, exit_code: int | None) -> Outcome:
        if isinstance(error, NodeFailure):
            return Outcome(False, error.reason, exit_code, str(error) or None)
        if error.errno in _STORAGE_ERRORS:
            self._halt(error)
            return Outcome(False, reasons.CANCELLED, exit_code, storage_error(error))
        reason = reasons.SPAWN if exit_code is None else reasons.MISSING_OUTPUT
        return Outcome(False, reason, exit_code, f"{error.filename}: {error.strerror}")

    async def _run_module(
        self, node: PlanNode, number: int, directory: str, data: NodeData | None, stop: StopRequest
    ) -> Outcome:
        declined = (data and data.declined) or self._context.state.earlier.declined.get(node.id)
        if number == 1 and declined:
            self._emit(ReuseDeclined(now_ms(), node.id, declined))
        stem = log_stem(self._context.recorder.directory, node.id, number)
        inputs = data.inputs if data else EMPTY
        variables = {
            **self._own_variables(node),
            **self._lock_variables(node),
            "SWAW_NODE_DIR": directory,
            "SWAW_ATTEMPT": str(number),
            "SWAW_CPUS": str(self._context.forecast.capacity.cpus_of(node.settings)),
            "SWAW_LOG": stem + ".jsonl",
        }
        for name, bound in inputs.items():
            variables[input_variable(name)] = bound.path
        if data and data.input_list:
            variables[INPUT_LIST] = data.input_list
        audit = self._context.audit
        if audit is not None and data is not None:
            await audit.note_fingerprint(node, data.fingerprint)

        async def call(arguments: tuple[str, ...], log: str, feed: Feed | None) -> Exit:
            source = self._context.options.streams if feed else None
            with source.open(node.id) if source else nullcontext(PLAIN) as streams:
                is_interactive = streams.controlling is not None
                capture = Capture(node.id, log, self._secrets, feed, self._halt, is_interactive)
                attempt = Attempt(node, arguments, directory, variables, inputs, capture, stop)
                attempt.streams, attempt.listed = streams, data.listed if data else ()
                attempt.earlier_peak = self._context.forecast.earlier_peak(node.id)
                ended = await self._call(attempt, capture)
            if ended.usage is not None:
                self._usage[node.id] = ended.usage
            if streams.controlling and ended.failure and stop.reason == reasons.CANCELLED:
                return Exit(stop.reason, ended.code)  # Ctrl-C reached the module before the Run.
            return ended

        timeout, status = node.settings.timeout, node.contract.status
        stop.set_timeout(timeout)
        masked_log = None
        if self._secrets:
            masked_log = MaskedLog(variables["SWAW_LOG"], self._secrets, self._halt)
            variables["SWAW_LOG"] = masked_log.path
        try:
            if status is not None and data is not None and audit is None:
                checked = await call(node.fixed + status, stem + "-status", None)
                if not checked.failure and await data.accept_as_done():
                    return Outcome(True, reasons.UP_TO_DATE, 0)
                await data.forget_status_call()
            module = partial(call, node.arguments, stem, self._context.feed)
            if node.contract.ready is None:
                failure, exit_code, message, _ = await module()
            else:
                from swaw_async.supervisor.services.attempt import ServiceAttempt

                call_probe = partial(self._call_probe, variables, stem + "-ready")
                service = ServiceAttempt(node, stem, stop, call_probe)
                on_ready = partial(self._note_ready, node, data)
                failure, exit_code, message, _ = await service.run(module, on_ready)
        finally:
            stop.set_timeout(None)
            if masked_log is not None:
                await masked_log.close()
        if failure == reasons.TIMEOUT and timeout is not None and not node.contract.ready:
            message = f"timed out after {format_duration(timeout)}"
        if failure:
            return Outcome(False, failure, exit_code, message)
        if data is not None:
            source = self._context.options.streams
            was_typed_to = source is not None and source.has_read_keys(node.id)
            is_unfit = was_typed_to and node.contract.cache is not None
            try:
                await data.finish(unfit="it read from the keyboard" if is_unfit else None)
            except (NodeFailure, OSError) as error:
                return self.failure(error, exit_code)
        return Outcome(True, None, exit_code)

    def _own_variables(self, node: PlanNode) -> dict[str, str]:
        own = own_variables(self._context.layout.project, self._context.plan, node)
        return {**own, **self._run_variables, "SWAW_NODE": node.id}

    async def _call(self, attempt: Attempt, capture: Capture) -> Exit:
        with closing(capture):
            await self._verify_release(attempt.node)
            executor, audit = self._context.executor, self._context.audit
            if audit is None or attempt.is_probe:
                ended = await executor.run(attempt)
            else:
                ended = await audit.run(attempt, executor)
        if capture.error is not None:
            return Exit(reasons.CANCELLED, ended.code, storage_error(capture.error))
        return ended

    async def _call_probe(
        self, of_service: Mapping[str, str], log: str, probe: PlanNode, stop: StopRequest
    ) -> Exit:
        """A probe works in its service's directory, and its last output is stored but not shown."""
        variables = {name: one for name, one in of_service.items() if name.startswith("SWAW_")}
        variables |= self._own_variables(probe)
        capture = Capture(probe.id, log, self._secrets, None, self._halt)
        directory = variables["SWAW_NODE_DIR"]
        attempt = Attempt(probe, probe.arguments, directory, variables, EMPTY, capture, stop)
        attempt.is_probe = True
        return await self._call(attempt, capture)

    async def _note_ready(self, node: PlanNode, data: NodeData | None) -> None:
        if data is not None:
            await data.finish()
        self._on_ready(node, data.provenance if data else Provenance())

    async def _verify_release(self, node: PlanNode) -> None:
        planned = node.release
        assert planned is not None
        if self._verified.get(planned.directory, planned).looks_unchanged():
            return
        names = (planned.directory, planned.module, planned.version, planned.platform)
        with suppress(Refusal):
            if (found := await anyio.to_thread.run_sync(verify_directory, *names)) == planned:
                self._verified[planned.directory] = found
                return
        message = f"the release {planned} changed after planning; run `swaw module verify`"
        raise NodeFailure(reasons.CHANGED, message)

    async def _show_again(
        self, node_id: str, logs: Mapping[int, BinaryIO], stem: str, stop: StopRequest
    ) -> None:
        """Passes a cached node's stored output through masking, storage and display."""
        capture = Capture(node_id, stem, self._secrets, self._context.feed, self._halt)
        with closing(capture):
            for stream, log in logs.items():
                # The log has just been verified, and most are short, so the loop reads its start.
                chunk = log.read(_LOG_CHUNK)
                while chunk:
                    stop.check()
                    capture.write(stream, chunk)
                    await self._wait_for_reader(stop)
                    is_last = len(chunk) < _LOG_CHUNK
                    chunk = b"" if is_last else await anyio.wrap_file(log).read(_LOG_CHUNK)
        if capture.error is not None:
            raise capture.error

    async def _wait_for_reader(self, stop: StopRequest) -> None:
        """Waits until a slow reader has caught up, or the attempt is told to stop."""
        if self._context.feed.is_congested:
            woken = anyio.Event()
            self._context.feed.when_ready(woken.set)
            with stop.watched_by(lambda _: woken.set()):
                await woken.wait()
