"""The Runs that this server has started. They belong to it, not to the request that waits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus

from swaw_async import DataHome, Plan, Rerun, Run
from swaw_async.mcp.progress import Report, report_until_ended

# The protocol has no code for why a request was cancelled. These are the words of the SDKs.
_is_a_timeout = re.compile(r"timed?[ _-]?out|deadline", re.IGNORECASE).search
# The SDK cancels a request first, and hands over the notification with its reason just after.
_REASON_SECONDS = 1.0
_REMEMBERED_PLANS = 64

RequestId = str | int | None


@dataclass(slots=True)
class OwnRun:
    run: Run
    is_over: anyio.Event = field(default_factory=anyio.Event)
    error: Exception | None = None


@dataclass(slots=True)
class _Cancellation:
    is_explained: anyio.Event = field(default_factory=anyio.Event)
    reason: str = ""


class OwnRuns:
    def __init__(self, home: DataHome, background: TaskGroup) -> None:
        self._home, self._background = home, background
        self._live: dict[str, Run] = {}
        self._waiting: dict[str, _Cancellation] = {}
        self._remarks: dict[str, Mapping[str, list[str]]] = {}

    def find(self, run_id: str) -> Run | None:
        return self._live.get(run_id)

    def cancel_all(self, why: str, *, force: bool = False) -> None:
        for run in self._live.values():
            run.cancel(why, force=force)

    def remember(self, run_id: str, remarks: Mapping[str, list[str]]) -> None:
        """Keeps what only the plan knew, for a later `status`."""
        self._remarks[run_id] = remarks
        if len(self._remarks) > _REMEMBERED_PLANS:
            del self._remarks[next(iter(self._remarks))]

    def remarks_on(self, run_id: str) -> Mapping[str, list[str]]:
        return self._remarks.get(run_id, {})

    async def start(self, work: Plan | Rerun, options: Mapping[str, Any]) -> OwnRun:
        own: OwnRun = await self._background.start(self._supervise, work, options)
        return own

    async def _supervise(
        self, work: Plan | Rerun, options: Mapping[str, Any], *, task_status: TaskStatus[OwnRun]
    ) -> None:
        own = None
        try:
            async with self._home.start(work, output=False, **options) as run:
                self._live[run.id], own = run, OwnRun(run)
                task_status.started(own)
                await run.wait()  # Leaving the block would drop the events that `wait` counts.
        except Exception as error:
            if own is None:
                raise
            own.error = error  # It must not end the server, with all its other Runs.
        finally:
            if own is not None:
                del self._live[own.run.id]
                own.is_over.set()

    async def wait(self, own: OwnRun, deadline: float, report: Report, request: RequestId) -> None:
        """Waits for the end or the deadline. A cancel stops the Run, unless it is a timeout."""
        cancellation = self._waiting[str(request)] = _Cancellation()
        try:
            with anyio.CancelScope(deadline=deadline):
                await report_until_ended(own.run, report)
                await own.is_over.wait()
        except anyio.get_cancelled_exc_class():
            self._background.start_soon(self._decide, own.run, cancellation, str(request))
            raise
        self._waiting.pop(str(request), None)
        if own.error is not None:
            raise own.error

    def note_cancellation(self, request: RequestId, reason: str | None) -> None:
        if cancellation := self._waiting.get(str(request)):
            cancellation.reason = reason or ""
            cancellation.is_explained.set()

    async def _decide(self, run: Run, cancellation: _Cancellation, request: str) -> None:
        with anyio.move_on_after(_REASON_SECONDS):
            await cancellation.is_explained.wait()
        self._waiting.pop(request, None)
        if not (run.has_ended or _is_a_timeout(cancellation.reason)):
            run.cancel("cancelled by the MCP client")
