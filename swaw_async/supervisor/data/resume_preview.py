"""What a resume would reuse if it began now. Nothing is run or written."""

from functools import partial
from typing import Literal, NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.events import Provenance
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.data.file_work import FileWork
from swaw_async.supervisor.data.fingerprint import Fingerprint
from swaw_async.supervisor.data.limits import NoReuse
from swaw_async.supervisor.data.outputs import Outputs
from swaw_async.supervisor.data.resuming import Resuming
from swaw_async.supervisor.data.reuse import Reusable, why_never_reused
from swaw_async.supervisor.data.run_state import RunState
from swaw_async.supervisor.executors.base import NodeFailure, StopRequest

# This sorts before every RunId, so such a node is no reason to run its dependents again.
_LONG_AGO = "0"


class Expected(NamedTuple):
    """`open` is for what only the Run can tell. A node without an earlier success has no `why`."""

    outcome: Literal["reused", "runs", "open"]
    why: str | None = None


class ResumePreview:
    """`state` has the new plan, and the directory of the Run that is resumed."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._work = FileWork(state.hashes, state.threads, StopRequest(grace=0))
        self._expected: dict[str, Expected] = {}
        self._has_open_nodes = False
        # The first node whose outputs a resume would put back into the project.
        self._restored: str | None = None

    async def make(self) -> dict[str, Expected]:
        """An answer for each callable that is not skipped."""
        state = self._state
        for node in state.plan.nodes:
            if not node.callable:
                continue
            earlier, executed_in = state.earlier.reusable.get(node.id), None
            if not node.skipped:
                expected = self._expected[node.id] = await self._expect(node, earlier)
                self._has_open_nodes |= expected.outcome == "open"
                if expected.outcome != "runs":
                    executed_in = earlier.executed_in if earlier else _LONG_AGO
                if expected.outcome == "reused" and earlier:
                    state.files[node.id] = earlier.files
            state.upstream.settled(node, NodeResult("skipped"), Provenance(executed_in=executed_in))
        return self._expected

    async def _expect(self, node: PlanNode, earlier: Reusable | None) -> Expected:
        results = self._state.earlier
        if node.template:
            if why := why_never_reused(node, results.reuse_all):
                return Expected("runs", why)
            return Expected("open", "its items are read during the Run; each is checked then")
        if earlier is None:
            return Expected("runs", results.declined.get(node.id))
        if newer := self._state.upstream.newer_than(node.id, earlier.executed_in):
            has_run = "runs" if self._outcome_of(newer) == "runs" else "has run since"
            return Expected("runs", f"its prerequisite {newer} {has_run}")
        try:
            return await self._compare(node, earlier)
        except (NoReuse, NodeFailure, OSError) as why_not:
            return Expected("runs", str(why_not))

    def _outcome_of(self, node_id: str) -> str | None:
        expected = self._expected.get(node_id)
        return expected.outcome if expected else None

    def _why_open(self, node: PlanNode) -> str | None:
        for producer in self._state.producers_of(node):
            if self._outcome_of(producer) in ("runs", "open"):
                return f"it is reused only if its input from {producer} comes out the same"
        before = self._state.upstream.callables_before(node.id) if self._has_open_nodes else ()
        if undecided := next((one for one in before if self._outcome_of(one) == "open"), None):
            return f"it is reused only if {undecided} is"
        return None

    async def _compare(self, node: PlanNode, earlier: Reusable) -> Expected:
        outputs = Outputs(self._state, node, earlier.files.directory, earlier.log_stem)
        resuming = Resuming(self._state, node, outputs, earlier)
        why_open = self._why_open(node)
        try:
            fingerprint = await self._fingerprint(node, earlier)
            # The preview connects to no cluster, and cannot know an input that is yet to be made.
            unknown = ("cluster", "input") if why_open else ("cluster",)
            for name, digest in (earlier.provenance.facts or {}).items():
                if name.startswith(unknown):
                    fingerprint.facts[name] = digest
            limits = resuming.check(fingerprint)
        except (NoReuse, NodeFailure) as why:
            if self._restored is None or earlier.provenance.unfit:
                raise
            return Expected("open", f"{why}, but outputs of {self._restored} are restored first")

        def needs_restoring(hasher: Hasher) -> bool:
            listings = outputs.listings_if_recorded(earlier.files.outputs, hasher)
            return bool(outputs.changes_in_project(listings, limits, hasher))

        if await self._work.read(needs_restoring):
            self._restored = self._restored or node.id
        return Expected("open", why_open) if why_open else Expected("reused")

    async def _fingerprint(self, node: PlanNode, earlier: Reusable) -> Fingerprint:
        state, patterns = self._state, node.contract.sources
        barred = state.barred_for(node)
        sources = state.readings.kept(patterns, barred)
        if patterns and sources is None:
            sources = await state.readings.read(patterns, barred, self._work)
        return await self._work.read(
            partial(Fingerprint, state, node, earlier.files.directory, barred, sources, None)
        )
