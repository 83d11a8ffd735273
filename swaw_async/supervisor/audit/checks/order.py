"""Whether the edges of a plan put one node before another."""

import functools
from collections.abc import Iterable, Mapping

from swaw_async.home.maps.reader import Node
from swaw_async.planner.plan import Edge, PlanNode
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
    """`by_any_edge` and `by_explicit_edges` say whether the first node comes before the second."""

    def __init__(
        self, nodes: Mapping[str, PlanNode], edges: Iterable[Edge], written: Mapping[str, Node]
    ) -> None:
        self.graph, explicit = Graph(), Graph()
        # A skipped node ends at once, and so makes nobody wait for its prerequisites.
        skipped = {node.id for node in nodes.values() if node.skipped}
        for edge in edges:
            if edge.after not in skipped:
                self.graph.add(edge.before, edge.after)
                if edge.kind != "structure" or _hides_an_explicit_edge(edge, nodes, written):
                    explicit.add(edge.before, edge.after)
        self.by_any_edge = functools.lru_cache(_MOST_KEPT)(self.graph.leads)
        self.by_explicit_edges = functools.lru_cache(_MOST_KEPT)(explicit.leads)


def _hides_an_explicit_edge(
    edge: Edge, nodes: Mapping[str, PlanNode], written: Mapping[str, Node]
) -> bool:
    """Two nodes have one edge, and a structural one takes the place of one that only orders."""
    later = written.get(template_id(edge.after))
    if later is None:
        return False
    references = (one for holder in declarers_of(later) for one in references_of(holder))
    enhanced = (one.target_id or "" for one in references if one.key == "enhances")
    earlier = template_id(edge.before)
    is_enhanced = any(
        one == earlier or (one not in written and is_within(earlier, one)) for one in enhanced
    )
    return is_enhanced or bool(nodes[edge.after].cleans)
