"""What a node's prerequisites, however far upstream, mean for its reuse.

A supplier, to which only `inputs` joins a node, means nothing here: its outputs are among the
node's own facts, and how they were made does not matter.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TypeVar

from swaw_async.planner.plan import Edge, Plan, PlanNode
from swaw_async.protocol.each.ids import READING
from swaw_async.protocol.events import Provenance
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.data.reading.facts import digest_of

# This sorts after every RunId, as a node that ran just now is newer than every earlier result.
_THIS_RUN = "~"
Value = TypeVar("Value")


def _declares_what_it_reads(node: PlanNode) -> bool:
    """For such an instance, the node that `each.from` names is only a supplier."""
    if node.item is None and node.template is None:
        return False
    return node.contract.cache is not None or bool(node.contract.sources or node.item_path)


class Upstream:
    def __init__(self, plan: Plan, *, is_resume: bool) -> None:
        self._is_resume = is_resume
        # The cached nodes and all that they require, whose fingerprints are part of some key.
        self.keyed: set[str] = set()
        self._before: dict[str, list[str]] = defaultdict(list)
        self._joins: set[str] = set()
        self._services = {node.id for node in plan.nodes if node.contract.ready}
        self._required: set[str] = set()
        self.add(plan.nodes, plan.edges)
        self._digests: dict[str, str] = {}
        # For each node: one at or before it whose result is unfit, or the empty text.
        self._unfit: dict[str, str] = {}
        # For each node: the latest Run in which its work was done, and whose work that was.
        self._executed: dict[str, tuple[str, str]] = {}

    def add(
        self, nodes: Sequence[PlanNode], edges: Sequence[Edge], templates: Collection[str] = ()
    ) -> None:
        """Takes the plan, or instances whose `templates` are joins from now on."""
        unvisited = [node.id for node in nodes if node.contract.cache is not None]
        unvisited += self.keyed.intersection(templates)
        self.keyed.update(unvisited)
        if not (self.keyed or self._is_resume):
            return
        self._joins.update(templates, (node.id for node in nodes if not node.callable))
        suppliers = {node.id: set(node.suppliers) for node in nodes if node.suppliers}
        declaring = {node.id for node in nodes if _declares_what_it_reads(node)}
        for before, after, _, _ in edges:
            if after in declaring and before.endswith(READING):
                continue
            if after not in suppliers or before not in suppliers[after]:
                self._before[after].append(before)
                if self._services:
                    self._required.add(before)
        while unvisited:
            fresh = set(self._before[unvisited.pop()]) - self.keyed
            self.keyed |= fresh
            unvisited += fresh

    def settled(self, node: PlanNode, result: NodeResult, provenance: Provenance) -> None:
        if node.id in self.keyed and node.callable:
            self._digests[node.id] = digest_of([result.state, provenance.key, result.outputs])
            own = f"{node.id} ({provenance.unfit})" if provenance.unfit else ""
            # A node that never started may be settled before its prerequisites are.
            has_run = result.state in ("succeeded", "failed")
            self._unfit[node.id] = own or (self._first_unfit(node.id) if has_run else "")
        if self._is_resume and node.callable:
            run_id = "" if node.skipped else provenance.executed_in or _THIS_RUN
            self._executed[node.id] = run_id, node.id

    def _values(
        self, node_id: str, known: dict[str, Value], of_join: Callable[[str], Value]
    ) -> list[Value]:
        """A value for each prerequisite. That of a join stands for its own prerequisites."""
        for before in self._before[node_id]:
            if before not in known:
                known[before] = of_join(before)
        return [known[before] for before in self._before[node_id]]

    def digests(self, node_id: str) -> dict[str, str]:
        """For each prerequisite, a digest of its key and its outputs."""
        values = self._values(node_id, self._digests, lambda join: digest_of(self.digests(join)))
        return dict(zip(self._before[node_id], values, strict=True))

    def _first_unfit(self, node_id: str) -> str:
        return next(filter(None, self._values(node_id, self._unfit, self._first_unfit)), "")

    def why_unfit(self, node_id: str) -> str | None:
        """A key does not tell what a prerequisite did if that one's own result is unfit."""
        unfit = self._first_unfit(node_id)
        return f"it requires {unfit}" if unfit else None

    def service_prepared_by(self, node: PlanNode) -> str | None:
        """A service in which the node may leave work for its dependents, as a migration does."""
        if node.id not in self._required:
            return None
        pending = [node.id]
        seen = set(pending)
        for node_id in pending:
            if node_id in self._services:
                return node_id
            pending += [one for one in self._before[node_id] if one not in seen]
            seen.update(self._before[node_id])
        return None

    def _newest(self, node_id: str) -> tuple[str, str]:
        return max(self._values(node_id, self._executed, self._newest), default=("", ""))

    def newer_than(self, node_id: str, run_id: str) -> str | None:
        """A prerequisite whose work was done in a later Run than that one."""
        executed_in, prerequisite = self._newest(node_id)
        return prerequisite if executed_in > run_id else None

    def counted_for(self, node_id: str) -> Sequence[str]:
        """The direct prerequisites, joins among them, that are part of a node's key."""
        return self._before.get(node_id, ())

    def callables_before(self, node_id: str) -> Iterator[str]:
        """The direct prerequisites, with each join's in its place."""
        for before in self._before[node_id]:
            if before in self._joins:
                yield from self.callables_before(before)
            else:
                yield before
