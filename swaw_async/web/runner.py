"""Owns the Runs that the page starts. They outlive the request, but not `swaw ui`."""

from typing import Any

import anyio.to_thread
from anyio.abc import TaskGroup, TaskStatus

from swaw_async import DataHome, Plan, Rerun, Run
from swaw_async.api.history import request_cancel
from swaw_async.cli.console import Console
from swaw_async.protocol.errors import refuse

_STOPPED = "cancelled, as `swaw ui` was stopped"


class Runner:
    def __init__(self, home: DataHome, tasks: TaskGroup, console: Console) -> None:
        self._home = home
        self._tasks = tasks
        self._console = console
        self._runs: dict[str, Run] = {}
        self._begun_here: set[str] = set()
        self.stopping = anyio.Event()
        self.has_stopped = False

    def began_here(self, run_id: str) -> bool:
        """Whether a Run, and each that it repeats, had the environment of this `swaw ui`."""
        return run_id in self._begun_here

    async def start(self, work: Plan | Rerun, **options: Any) -> str:
        """Starts a Run, and returns its id."""
        if self.stopping.is_set():
            raise refuse("stopping", "`swaw ui` is stopping; start it again to run this")
        run_id: str = await self._tasks.start(self._supervise, work, options)
        if isinstance(work, Plan) or self.began_here(work.source_run_id):
            self._begun_here.add(run_id)
        return run_id

    async def _supervise(
        self, work: Plan | Rerun, options: dict[str, Any], *, task_status: TaskStatus[str]
    ) -> None:
        run = None
        try:
            async with self._home.start(work, **options) as run:
                self._runs[run.id] = run
                self._console.err(f"[RUN] {run.id} {run.plan.request}")
                task_status.started(run.id)
                if self.stopping.is_set():
                    run.cancel(_STOPPED)
        except Exception as error:
            if run is None:
                raise  # The request that wanted the Run gets this.
            # One Run's failure must not end the others.
            self._console.err(f"[ERROR] the supervisor of {run.id} failed: {error!r}")
        finally:
            if run is not None:
                del self._runs[run.id]

    async def cancel(self, run_id: str, *, force: bool) -> None:
        """Asks any Run to end, and does not wait for it."""
        record = await self._home.record(run_id)
        if own := self._runs.get(record.id):
            own.cancel("cancelled in `swaw ui`", force=force)
        else:
            await anyio.to_thread.run_sync(request_cancel, record, force)

    def stop(self) -> None:
        """Cancels the Runs. A second call kills their modules at once."""
        force = self.stopping.is_set()
        self.stopping.set()
        for run in self._runs.values():
            run.cancel(_STOPPED, force=force)
            if not force:
                self._console.err(f"Cancelling {run.id}; Ctrl-C again kills its modules at once.")
