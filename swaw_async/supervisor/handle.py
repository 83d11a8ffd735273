"""A Run as the one who started it sees it."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

from swaw_async.home.runs.record import RunRecord
from swaw_async.protocol.events import Event, Provenance
from swaw_async.protocol.records import NodeOutput
from swaw_async.supervisor.attempts import RunContext
from swaw_async.supervisor.run import Supervisor


class Run:
    """A Run under way."""

    def __init__(self, context: RunContext, supervisor: Supervisor) -> None:
        self.id = context.recorder.id
        self.directory = context.recorder.directory
        self.plan = context.plan
        self._supervisor = supervisor
        self._feed = context.feed

    async def updates(self) -> AsyncIterator[list[Event | NodeOutput]]:
        """Like `batches`, with the events as types. It is no part of the public API."""
        while batch := await self._feed.take():
            yield batch

    async def batches(self) -> AsyncIterator[list[dict[str, Any] | NodeOutput]]:
        """Like `events`, but all that has piled up comes at once."""
        async for batch in self.updates():
            yield [item.to_json() if isinstance(item, Event) else item for item in batch]

    async def events(self) -> AsyncIterator[dict[str, Any] | NodeOutput]:
        """Each event once, from `run-started` to `run-ended`, and output if that was asked for."""
        async for batch in self.batches():
            for item in batch:
                yield item

    def cancel(self, why: str = "cancelled", *, force: bool = False) -> None:
        """Stops new starts and ends the modules: after the grace time, or with `force` at once."""
        self._supervisor.cancel(why, force=force)

    async def until_idle(self) -> None:
        """Waits until only ready services are left, or the Run has ended. This is not public."""
        await self._supervisor.until_idle()

    def services_up(self) -> dict[str, Provenance]:
        """The services of this Run that are ready, as `kept_services`. This is not public."""
        return self._supervisor.services_up()

    async def stop_nodes(self, ids: Iterable[str], why: str) -> None:
        """Ends these nodes and their dependents. Clean-ups still run. This is not public."""
        await self._supervisor.stop_nodes(ids, why)

    def time_left(self) -> float | None:
        """Seconds, judged by earlier Runs; None if there were none."""
        return self._supervisor.time_left()

    @property
    def has_ended(self) -> bool:
        return self._supervisor.ended.is_set()

    async def wait(self) -> RunRecord:
        """The final record."""
        await self._supervisor.ended.wait()
        if self._supervisor.record is None:
            raise RuntimeError("the supervisor failed")
        return self._supervisor.record
