"""What the nodes of one Run have produced so far, for those that come after them."""

from collections.abc import Mapping

from swaw_async.home.cache.store import digest_of
from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan
from swaw_async.protocol.events import Provenance
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.data.reuse import Product, Reusable
from swaw_async.system.files import under

# Sorts after every RunId, as a node that ran just now is newer than every earlier result.
_THIS_RUN = "~"


class DataFlow:
    """A node asks only about its prerequisites, which have settled, so threads may read this."""

    def __init__(
        self,
        layout: Layout,
        plan: Plan,
        run_directory: str,
        use_cache: bool,
        reusable: Mapping[str, Reusable],
        supplied: Mapping[str, Product],
    ) -> None:
        self.layout, self.plan, self.use_cache = layout, plan, use_cache
        self.reusable = reusable
        self.products = dict(supplied)
        self._run_directory = run_directory
        self._nodes = {node.id: node for node in plan.nodes}
        self._tokens: dict[str, str] = {}
        self._origins: dict[str, str] = {}
        self._before: dict[str, list[str]] = {}
        cached = [n.id for n in plan.nodes if n.contract.cache is not None and use_cache]
        for edge in plan.edges if cached or reusable else ():
            self._before.setdefault(edge.after, []).append(edge.before)
        # The cached nodes and all upstream of them, whose facts are part of some key.
        self.keyed = set(cached)
        while cached:
            fresh = set(self._before.get(cached.pop(), ())) - self.keyed
            self.keyed |= fresh
            cached += fresh

    def settled(self, node_id: str, result: NodeResult, provenance: Provenance) -> None:
        if result.outputs:
            directory = under(self._run_directory, node_id)
            self.products[node_id] = Product(
                directory, result.outputs, self._nodes[node_id].children
            )
        if node_id in self.keyed:
            self._tokens[node_id] = digest_of([result.state, provenance.key, result.outputs])
        if self.reusable:
            skipped = self._nodes[node_id].skipped
            self._origins[node_id] = "" if skipped else provenance.executed_in or _THIS_RUN

    def prerequisite_tokens(self, node_id: str) -> dict[str, str]:
        """For each prerequisite, a digest of its facts, its outputs and all upstream of it."""
        for before in self._before.get(node_id, ()):
            if before not in self._tokens:  # A join, which stands for its own prerequisites.
                self._tokens[before] = digest_of(self.prerequisite_tokens(before))
        return {before: self._tokens[before] for before in self._before.get(node_id, ())}

    def newest_prerequisite(self, node_id: str) -> str:
        """The latest Run in which the work of any prerequisite was done."""
        for before in self._before.get(node_id, ()):
            if before not in self._origins:
                self._origins[before] = self.newest_prerequisite(before)
        return max((self._origins[before] for before in self._before.get(node_id, ())), default="")
