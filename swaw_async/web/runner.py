"""Owns the Runs that the page starts. They outlive the request, but not `swaw ui`."""

from typing import Any

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup, TaskStatus

from swaw_async.api.datahome import DataHome
from swaw_async.api.history import request_cancel
from swaw_async.cli.console import Console
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import refuse
from swaw_async.supervisor.calls import Rerun
from swaw_async.supervisor.handle import Run

_STOPPED = "cancelled, as `swaw ui` was stopped"


class Runner:
    def __init__(self, home: DataHome, tasks: TaskGroup, console: Console) -> None:
        self._home, self._tasks, self._console = home, tasks, console
        self._runs: dict[str, Run] = {}
        self._unfinished: set[anyio.Event] = set()
        self._is_stopping = False
        self.has_stopped = False

    async def start(self, work: Plan | Rerun, **options: Any) -> str:
        """The id of the new Run."""
        if self._is_stopping:
            raise refuse("stopping", "`swaw ui` is stopping; start it again to run this")
        self._unfinished.add(finished := anyio.Event())
        run_id: str = await self._tasks.start(self._own, work, options, finished)
        return run_id

    async def _own(
        self,
        work: Plan | Rerun,
        options: dict[str, Any],
        finished: anyio.Event,
        *,
        task_status: TaskStatus[str],
    ) -> None:
        run = None
        try:
            async with self._home.start(work, **options) as run:
                self._runs[run.id] = run
                self._console.err(f"[RUN] {run.id} {run.plan.request.target}")
                task_status.started(run.id)
                if self._is_stopping:
                    run.cancel(_STOPPED)
        except Exception as error:
            if run is None:
                raise  # To the request.
            # One Run's failure must not end the others.
            self._console.err(f"[ERROR] the supervisor of {run.id} failed: {error!r}")
        finally:
            if run is not None:
                del self._runs[run.id]
            self._unfinished.remove(finished)
            finished.set()

    async def cancel(self, run_id: str, *, force: bool) -> None:
        """Asks any Run to end, and does not wait for it."""
        record = await self._home.record(run_id)
        if own := self._runs.get(record.id):
            own.cancel("cancelled in `swaw ui`", force=force)
        else:
            await anyio.to_thread.run_sync(request_cancel, record, force)

    def stop(self, *, force: bool) -> None:
        self._is_stopping = True
        for run in self._runs.values():
            run.cancel(_STOPPED, force=force)
            if not force:
                self._console.err(f"Cancelling {run.id}; Ctrl-C again kills its modules at once.")

    async def wait_until_stopped(self) -> None:
        for finished in list(self._unfinished):
            await finished.wait()
        self.has_stopped = True
