"""One round of a watch, and what it takes over from the round before."""

import contextlib
from collections.abc import AsyncIterator, Collection, Mapping
from typing import Any

import anyio

from swaw_async.api.datahome import DataHome
from swaw_async.home.runs.record import RunRecord
from swaw_async.home.runs.store import RunStore
from swaw_async.planner.plan import Plan
from swaw_async.protocol import reasons
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.events import FannedOut, NodeEnded, NodeStarted, Provenance
from swaw_async.supervisor.calls import Rerun
from swaw_async.supervisor.data.reuse import EarlierResults, earlier_results, successes_in
from swaw_async.supervisor.handle import Run
from swaw_async.supervisor.options import RunOptions
from swaw_async.supervisor.watching.staleness import with_dependents


class Round(DataHome):
    """The DataHome as one round has it: `start` takes over earlier results and services."""

    def __init__(self, home: DataHome, plan: Plan) -> None:
        super().__init__(home.layout, plan.request.caller)
        self.frozen_plan = plan
        self.borrowed: dict[str, Provenance] = {}
        self.started: Run | None = None
        # It has begun once its Run has started or was refused, and is over once only services
        # are left. It is closed when those have ended too, and all has been shown.
        self.begun, self.over, self.closed = anyio.Event(), anyio.Event(), anyio.Event()
        self.failed: list[str] = []
        # The borrowed services with a prerequisite that ran again after all.
        self.outdated: set[str] = set()
        self._record: RunRecord | None = None
        self._source_run_id: str | None = None
        self._earlier = EarlierResults()

    def services_up(self) -> dict[str, Provenance]:
        return self.started.services_up() if self.started else {}

    def read_results(self) -> None:
        """Call this when the round's work is done. It blocks."""
        if self.started is None:
            return
        with contextlib.suppress(Refusal, OSError):  # The Run was pruned meanwhile.
            self._record = RunStore(self.layout).find(self.started.id)
            results = {one.node: one.result for one in self._record.events_of(NodeEnded)}
            self.failed = [
                node_id
                for node_id, result in results.items()
                if result.state == "failed" and result.reason != reasons.CANCELLED
            ]
            ran = [
                key for key, one in results.items() if one.state == "succeeded" and not one.reason
            ]
            later = with_dependents(self.frozen_plan, [*ran, *self.services_up()])
            self.outdated = later.intersection(self.borrowed)

    def overtaken(self, changed_at_ms: Mapping[str, int]) -> set[str]:
        """Those of these nodes whose work a change at that time has made useless. It blocks.

        A node that started later has seen the change. One that ended later may have made it.
        """
        assert self.started is not None
        try:
            record = RunStore(self.layout).find(self.started.id)
            began = {one.node: one.at_unix_ms for one in record.events_of(NodeStarted)}
            ended = {one.node: one.at_unix_ms for one in record.events_of(NodeEnded)}
        except (Refusal, OSError):
            return set(changed_at_ms)
        times = began | ended
        reached = {key for key, at in changed_at_ms.items() if key in times and times[key] < at}
        return reached | (changed_at_ms.keys() & self.borrowed)

    def unfinished(self) -> set[str]:
        """The nodes that have not ended, and are no ready services. It blocks."""
        assert self.started is not None
        left = {node.id for node in self.frozen_plan.nodes if node.callable and not node.cleans}
        with contextlib.suppress(Refusal, OSError):
            record = RunStore(self.layout).find(self.started.id)
            templates = {one for event in record.events_of(FannedOut) for one in event.templates}
            left -= {one.node for one in record.events_of(NodeEnded)}
            going = {template_id(one) for one in record.callables if one not in record.nodes}
            left -= {one for one in templates if template_id(one) not in going}
        return left.difference(self.services_up())

    def take_over(self, last: "Round", stale: Mapping[str, str]) -> None:
        """`stale` says of some nodes why they must run again. It blocks."""
        if last._record is None:
            return
        with contextlib.suppress(Refusal, OSError):  # All runs again if that Run was removed.
            found = earlier_results(
                self.frozen_plan, successes_in([last._record]), (), reuse_all=True
            )
            reusable = {key: one for key, one in found.reusable.items() if key not in stale}
            declined = {key: why for key, why in stale.items() if key in found.reusable}
            # Whether its sources have changed is for an instance's fingerprint to say.
            later = {
                key: one
                for key, one in found.for_instances.items()
                if one.planned.get("settings", {}).get("sources")
            }
            declined = {**found.declined, **declined}
            self._earlier = EarlierResults(reusable, declined, for_instances=later)
            self._source_run_id = last._record.id

    def expected_to_run(self, services: Collection[str]) -> set[str]:
        """The nodes that will run if these services stay up, and all that depend on them."""
        settled = {*self._earlier.reusable, *services}
        nodes = (one for one in self.frozen_plan.nodes if one.callable and not one.skipped)
        return with_dependents(self.frozen_plan, (one.id for one in nodes if one.id not in settled))

    @contextlib.asynccontextmanager
    async def start(
        self, plan: Plan | Rerun, *, output: bool = False, **options: Any
    ) -> AsyncIterator[Run]:
        options["kept_services"] = self.borrowed
        if isinstance(plan, Plan) and self._source_run_id is not None:
            reusable, declined = self._earlier.reusable, self._earlier.declined
            plan = Rerun(
                plan,
                RunOptions(**options),
                self._source_run_id,
                reusable,
                (),
                declined,
                for_instances=self._earlier.for_instances,
            )
        async with super().start(plan, output=output, **options) as self.started:
            self.begun.set()
            yield self.started
