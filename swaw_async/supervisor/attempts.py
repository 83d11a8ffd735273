"""One attempt of one node, from its directory to its outcome."""

import errno
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import aiofiles
import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.home.modules.releases import Release, verify_directory
from swaw_async.home.runs.record import log_stem
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.events import Event, Provenance, ReuseDeclined
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.settings import EMPTY, input_variable
from swaw_async.supervisor.data.node import NodeData
from swaw_async.supervisor.data.run_state import DataFlow
from swaw_async.supervisor.executors.base import Attempt, Executor, Exit, NodeFailure, StopRequest
from swaw_async.supervisor.output.capture import SUFFIXES, Capture, wait_for_room
from swaw_async.supervisor.output.feed import Feed
from swaw_async.supervisor.output.masking import secret_values
from swaw_async.supervisor.output.structured_log import MaskedLog
from swaw_async.supervisor.recorder import Recorder, storage_error
from swaw_async.system.clock import now_ms

_STORAGE_ERRORS = (errno.ENOSPC, errno.EFBIG, errno.EROFS, errno.EIO, getattr(errno, "EDQUOT", 0))


@dataclass(slots=True)
class Outcome:
    """How one attempt ended. A success has a `reason` only if its work had been done before."""

    succeeded: bool
    reason: Reason | None = None
    exit_code: int | None = None
    message: str | None = None
    outputs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)


class Attempts:
    def __init__(
        self,
        layout: Layout,
        plan: Plan,
        recorder: Recorder,
        executor: Executor,
        data: DataFlow,
        feed: Feed,
        emit: Callable[[Event], None],
        on_storage_error: Callable[[OSError], None],
    ) -> None:
        self._recorder = recorder
        self._executor = executor
        self._data = data
        self._feed = feed
        self._emit = emit
        self._on_storage_error = on_storage_error
        self._verified: dict[str, Release] = {}
        self._secrets = secret_values(plan.nodes, plan.request.caller.environment)
        self._run_variables = {
            "SWAW_HOME": layout.root,
            "SWAW_HARNESS_USER_HOME": layout.user_home,
            "SWAW_RUN_ID": recorder.id,
            "SWAW_RUN_DIR": recorder.directory,
            "SWAW_PROJECT_DIR": layout.project,
            "SWAW_CALLER_DIR": plan.request.caller.directory,
        }

    async def run(self, node: PlanNode, number: int, stop: StopRequest) -> Outcome:
        data, outcome = None, Outcome(False)
        stem = log_stem(self._recorder.directory, node.id, number)
        try:
            await wait_for_room(self._feed, stop)
            directory = self._recorder.make_directory(node.id)
            if NodeData.is_needed(self._data, node):
                data = NodeData(self._data, node, directory, stem, stop)
            await self._attempt(node, number, directory, stem, data, stop, outcome)
        except NodeFailure as failure:
            outcome.reason, outcome.message = failure.reason, str(failure) or None
        except OSError as error:
            outcome.reason = Reason.SPAWN if outcome.exit_code is None else Reason.MISSING_OUTPUT
            outcome.message = f"{error.filename}: {error.strerror}"
            if error.errno in _STORAGE_ERRORS:
                self._on_storage_error(error)
                outcome.reason, outcome.message = Reason.CANCELLED, storage_error(error)
        if data is not None:
            outcome.provenance = data.close()
            outcome.outputs = data.recorded if outcome.succeeded else {}
        return outcome

    async def _attempt(
        self,
        node: PlanNode,
        number: int,
        directory: str,
        stem: str,
        data: NodeData | None,
        stop: StopRequest,
        outcome: Outcome,
    ) -> None:
        if data is not None and (shortcut := await anyio.to_thread.run_sync(data.prepare, number)):
            if shortcut.logs is not None:
                await self._show_again(node.id, shortcut.logs, stem, stop)
            outcome.succeeded, outcome.reason, outcome.exit_code = True, shortcut.reason, 0
            return
        if number == 1 and node.id in self._data.reusable:
            self._emit(ReuseDeclined(now_ms(), node.id))
        inputs = data.inputs if data else EMPTY
        variables = {
            **node.settings.env,
            **self._run_variables,
            "SWAW_NODE": node.id,
            "SWAW_NODE_DIR": directory,
            "SWAW_ATTEMPT": str(number),
            "SWAW_LOG": stem + ".jsonl",
        }
        for name, bound in inputs.items():
            variables[input_variable(name)] = bound.path

        async def call(arguments: tuple[str, ...], log: str, feed: Feed | None) -> Exit:
            await self._verify_release(node)
            capture = Capture(node.id, log, self._secrets, feed, self._on_storage_error)
            attempt = Attempt(node, number, arguments, directory, variables, inputs, capture, stop)
            try:
                ended = await self._executor.run(attempt)
            finally:
                capture.close()
            if capture.error is not None:
                return Exit(Reason.CANCELLED, ended.code, storage_error(capture.error))
            return ended

        timeout, status = node.settings.timeout, node.contract.status
        stop.set_timeout(timeout)
        masked_log = None
        if self._secrets:
            masked_log = MaskedLog(variables["SWAW_LOG"], self._secrets, self._on_storage_error)
            variables["SWAW_LOG"] = masked_log.path
        try:
            if status is not None and data is not None:
                checked = await call(node.fixed + status, stem + "-status", None)
                if not checked.failure and await anyio.to_thread.run_sync(data.accept_as_done):
                    outcome.succeeded, outcome.exit_code = True, 0
                    outcome.reason = Reason.UP_TO_DATE
                    return
                await anyio.to_thread.run_sync(data.outputs.clear)
            ended = await call(node.arguments, stem, self._feed)
            outcome.reason, outcome.exit_code, outcome.message = ended
        finally:
            stop.set_timeout(None)
            if masked_log is not None:
                await masked_log.close()
        if ended.failure == Reason.TIMEOUT and timeout is not None:
            outcome.message = f"timed out after {format_duration(timeout)}"
        if ended.failure is None and data is not None:
            await anyio.to_thread.run_sync(data.finish)
        outcome.succeeded = ended.failure is None

    async def _verify_release(self, node: PlanNode) -> None:
        planned = node.release
        assert planned is not None
        if self._verified.get(planned.directory, planned).looks_unchanged():
            return
        names = (planned.directory, planned.module, planned.version, planned.platform)
        try:
            found = await anyio.to_thread.run_sync(verify_directory, *names)
        except Refusal:
            found = None
        if found is None or found != planned:
            message = f"the release {planned} changed after planning; run `swaw module verify`"
            raise NodeFailure(Reason.CHANGED, message)
        self._verified[planned.directory] = found

    async def _show_again(self, node_id: str, logs: str, stem: str, stop: StopRequest) -> None:
        """A cached node's stored output passes through masking, storage and display like any."""
        capture = Capture(node_id, stem, self._secrets, self._feed, self._on_storage_error)
        try:
            for stream, suffix in SUFFIXES.items():
                if os.path.exists(logs + suffix):
                    async with aiofiles.open(logs + suffix, "rb") as file:
                        while chunk := await file.read(256 * 1024):
                            if stop.reason is not None:
                                raise NodeFailure(stop.reason, "")
                            capture.write(stream, chunk)
                            await wait_for_room(self._feed, stop)
        finally:
            capture.close()
        if capture.error is not None:
            raise capture.error
