"""Progress notifications for a Run that a request waits for."""

import itertools
from collections.abc import Awaitable, Callable

import anyio

from swaw_async import Run, RunRecord
from swaw_async.api.history import wait_until_over
from swaw_async.protocol.wording import some_of
from swaw_async.reports.progress import Progress

Report = Callable[[float, float | None, str], Awaitable[None]]

_TICK_SECONDS = 0.1
# Some clients give up on a request that stays silent, so a long node is reported again and again.
_HEARTBEAT_SECONDS = 5.0


async def report_waiting(record: RunRecord, report: Report) -> None:
    """Reports that the Run is going until it has ended, wherever it was started."""
    for beat in itertools.count():
        await report(beat, None, f"Run {record.id} is still going")
        with anyio.move_on_after(_HEARTBEAT_SECONDS):
            await wait_until_over(record)
            return


async def report_until_ended(run: Run, report: Report) -> None:
    progress = Progress(run.plan)

    async def count() -> None:
        async for batch in run.updates():
            progress.take(batch)
        tasks.cancel_scope.cancel()

    async def send(value: float) -> None:
        running = f"; running {some_of(list(progress.running))}" if progress.running else ""
        failed = f", {progress.counts['failed']} failed" if progress.counts["failed"] else ""
        message = f"Run {run.id}: {progress.ended} of {progress.total} ended{failed}{running}"
        await report(value, progress.total, message)

    await send(0)
    reported = repeats = 0
    due = anyio.current_time() + _HEARTBEAT_SECONDS
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(count)
        while True:
            await anyio.sleep(_TICK_SECONDS)
            is_news = progress.ended > reported
            if progress.ended < progress.total and (is_news or anyio.current_time() >= due):
                reported = progress.ended
                repeats = 0 if is_news else repeats + 1
                due = anyio.current_time() + _HEARTBEAT_SECONDS
                # The protocol wants each value above the last.
                await send(reported + repeats / (repeats + 100))
    await send(progress.total)
