"""Whether the edges of a plan put one node before another."""

import functools
from collections.abc import Iterable, Mapping, Sequence

from swaw_async.planner.plan import Edge, Plan, PlanNode
from swaw_async.planner.references import declarers_of, references_of
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.names import is_within

_MOST_KEPT = 65_536


class Graph:
    def __init__(self) -> None:
        self._after: dict[str, set[str]] = {}
        self._before: dict[str, set[str]] = {}

    def add(self, before: str, after: str) -> None:
        self._after.setdefault(before, set()).add(after)
        self._before.setdefault(after, set()).add(before)

    def leads(self, start: str, goal: str) -> bool:
        """Searches from whichever end has fewer edges, so it never walks all of a large fan."""
        ahead, behind = _Search(self._after, start), _Search(self._before, goal)
        while ahead.cost and behind.cost:
            own, other = (ahead, behind) if ahead.cost <= behind.cost else (behind, ahead)
            if not own.widen().isdisjoint(other.seen):
                return True
        return False

    def in_line_with_all(self, ids: Sequence[str]) -> set[str]:
        """Those of these ids, which are in a topological order, that all others lead to or from."""
        return _reached_by_all_before(ids, self._before) & _reached_by_all_before(
            ids[::-1], self._after
        )


def _reached_by_all_before(ids: Sequence[str], before: Mapping[str, set[str]]) -> set[str]:
    found = set()
    # The ids so far that lead to no other of them.
    ends: set[str] = set()
    for one in ids:
        ends.difference_update(before.get(one, ()))
        if not ends:
            found.add(one)
        ends.add(one)
    return found


class _Search:
    def __init__(self, edges: Mapping[str, set[str]], start: str) -> None:
        self._edges = edges
        self._front, self.seen = {start}, {start}
        self.cost = len(edges.get(start, ()))

    def widen(self) -> set[str]:
        reached = set[str]().union(*(self._edges.get(one, ()) for one in self._front))
        self._front = reached - self.seen
        self.seen |= self._front
        self.cost = sum(len(self._edges.get(one, ())) for one in self._front)
        return self._front


class Order:
    """`by_any_edge` and `by_explicit_edges` say whether the first node comes before the second.

    They keep their answers, so ask them only once the Run has ceased to grow.
    """

    def __init__(self, plan: Plan) -> None:
        self.nodes: dict[str, PlanNode] = {}
        # The callables as the maps had them.
        self.written = {node.id: node for node in plan.map_nodes}
        self.graph, self._explicit = Graph(), Graph()
        self.add(plan.nodes, plan.edges)
        # The nodes that explicit edges put before or after every other.
        self.never_beside_another = self._explicit.in_line_with_all(list(self.nodes))
        self.by_any_edge = functools.lru_cache(_MOST_KEPT)(self.graph.leads)
        self.by_explicit_edges = functools.lru_cache(_MOST_KEPT)(self._explicit.leads)

    def add(self, nodes: Iterable[PlanNode], edges: Iterable[Edge]) -> None:
        self.nodes |= {node.id: node for node in nodes}
        for edge in edges:
            # A skipped node ends at once, and so makes nobody wait for its prerequisites.
            if not self.nodes[edge.after].skipped:
                self.graph.add(edge.before, edge.after)
                if edge.kind != "structure" or self._hides_an_explicit_edge(edge):
                    self._explicit.add(edge.before, edge.after)

    def _hides_an_explicit_edge(self, edge: Edge) -> bool:
        """Two nodes have one edge, and a structural one takes the place of one that only orders."""
        later = self.written.get(template_id(edge.after))
        if later is None:
            return False
        references = (one for holder in declarers_of(later) for one in references_of(holder))
        enhanced = (one.target_id or "" for one in references if one.key == "enhances")
        earlier = template_id(edge.before)
        is_enhanced = any(
            one == earlier or (one not in self.written and is_within(earlier, one))
            for one in enhanced
        )
        return is_enhanced or bool(self.nodes[edge.after].cleans)
