"""What the nodes of one Run have produced so far, for those that come after them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from swaw_async.home.cache.store import digest_of
from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan, PlanNode
from swaw_async.protocol.events import Provenance
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.data.reuse import NodeFiles, Reusable
from swaw_async.system.files import under

# This sorts after every RunId, as a node that ran just now is newer than every earlier result.
_THIS_RUN = "~"


@dataclass
class RunState:
    """The results so far. Threads may read it, as a node asks only about settled prerequisites."""

    layout: Layout
    plan: Plan
    directory: str
    use_cache: bool
    reusable: Mapping[str, Reusable]
    # At first these are only the files that `--from-run` supplies.
    files: dict[str, NodeFiles]

    def __post_init__(self) -> None:
        self._digests: dict[str, str] = {}
        self._executed_in: dict[str, str] = {}
        self._before: dict[str, list[str]] = defaultdict(list)
        cached = [node.id for node in self.plan.nodes if node.contract.cache is not None]
        # The cached nodes and all upstream of them, whose facts are part of some key.
        self.keyed = set(cached) if self.use_cache else set()
        if self.keyed or self.reusable:
            for edge in self.plan.edges:
                self._before[edge.after].append(edge.before)
        unvisited = list(self.keyed)
        while unvisited:
            fresh = set(self._before[unvisited.pop()]) - self.keyed
            self.keyed |= fresh
            unvisited += fresh

    def settled(self, node: PlanNode, result: NodeResult, provenance: Provenance) -> None:
        if result.outputs:
            directory = under(self.directory, node.id)
            self.files[node.id] = NodeFiles(directory, result.outputs, node.children)
        if node.id in self.keyed:
            self._digests[node.id] = digest_of([result.state, provenance.key, result.outputs])
        if self.reusable:
            run_id = provenance.executed_in or _THIS_RUN
            self._executed_in[node.id] = "" if node.skipped else run_id

    def prerequisite_digests(self, node_id: str) -> dict[str, str]:
        """For each prerequisite, a digest of its facts, its outputs and all upstream of it."""
        for before in self._before[node_id]:
            if before not in self._digests:  # It is a join, which stands for its prerequisites.
                self._digests[before] = digest_of(self.prerequisite_digests(before))
        return {before: self._digests[before] for before in self._before[node_id]}

    def newest_prerequisite(self, node_id: str) -> str:
        """The latest Run in which the work of any prerequisite was done."""
        for before in self._before[node_id]:
            if before not in self._executed_in:
                self._executed_in[before] = self.newest_prerequisite(before)
        return max((self._executed_in[before] for before in self._before[node_id]), default="")
