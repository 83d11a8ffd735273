"""The one graph in which structural and explicit edges meet."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import networkx as nx

from swaw_async.planner.plan import Edge
from swaw_async.planner.references import Reference
from swaw_async.protocol.errors import Problem


@dataclass(slots=True)
class Link:
    """`origin` is the reference that asked for the edge, or else a phrase that explains it."""

    kind: str
    hard: bool
    origin: Reference | str
    is_membership: bool = False

    @property
    def is_use(self) -> bool:
        """Whether the later node uses the earlier, so that the earlier's clean-up waits for it."""
        return self.is_membership or self.kind in ("requires", "validates-with")

    def explain(self) -> str:
        if isinstance(self.origin, str):
            return f"{self.kind}, {self.origin}"
        place = self.origin.problem("", "")
        return f"{self.origin} in {place.file}:{place.line}"


if TYPE_CHECKING:
    _DiGraph = nx.DiGraph[str]
else:
    _DiGraph = nx.DiGraph


class _Graph(_DiGraph):
    """An edge's data is its Link: a dictionary around each would cost a tenth of a large plan."""

    _succ: dict[str, dict[str, Link]]
    _pred: dict[str, dict[str, Link]]

    def links(self) -> tuple[dict[str, dict[str, Link]], dict[str, dict[str, Link]]]:
        """Those that leave each node, and those that enter it. A change must go into both."""
        return self._succ, self._pred


class LinkGraph:
    def __init__(self) -> None:
        self.graph = _Graph()
        self._leaving, self._entering = self.graph.links()
        self.joins: set[str] = set()

    def __del__(self) -> None:
        # A networkx graph refers to itself through its views, so it would otherwise hold all
        # the map's nodes until a full collection.
        self.graph.clear()

    def add(self, before: str, after: str, link: Link) -> None:
        """Two nodes have one edge: the first that was added, unless a later one says more."""
        if before not in self._leaving or after not in self._leaving:
            self.graph.add_nodes_from((before, after))
        leaving = self._leaving[before]
        present = leaving.get(after)
        if present is None or (link.hard, link.is_use) > (present.hard, present.is_use):
            leaving[after] = self._entering[after][before] = link

    def out_of(self, node_id: str) -> list[tuple[str, Link]]:
        return list(self._leaving[node_id].items())

    def needs(self, later: str, earlier: Collection[str], *, through_sets: bool) -> bool:
        """Whether hard edges lead to `later`. `through_sets`: also as members of a category."""
        seen, pending = set(earlier), list(earlier)
        while pending and later not in seen:
            before = pending.pop()
            for after, link in self.out_of(before):
                has_left = link.is_membership and not through_sets and before in earlier
                if link.hard and not has_left and after not in seen:
                    seen.add(after)
                    pending.append(after)
        return later in seen

    def soften_into(self, node_id: str) -> None:
        entering = self._entering[node_id]
        for before, link in entering.items():
            entering[before] = self._leaving[before][node_id] = replace(link, hard=False)

    def ordered(self) -> list[str] | None:
        """Layer by layer, each in byte order; None if there is a cycle."""
        try:
            return [
                one for layer in nx.topological_generations(self.graph) for one in sorted(layer)
            ]
        except nx.NetworkXUnfeasible:
            return None

    def edges_in(self, order: list[str]) -> list[Edge]:
        edges = []
        for before in order:
            leaving = self._leaving[before]
            for after in sorted(leaving):
                link = leaving[after]
                # Half the cost of `Edge(...)`, which is a Python function.
                edges.append(tuple.__new__(Edge, (before, after, link.kind, link.hard)))
        return edges

    def cycles(self, mode: str) -> list[Problem]:
        """One shortest loop through the least node of each knot."""
        knots = (knot for knot in nx.strongly_connected_components(self.graph) if len(knot) > 1)
        return [self._describe(self._loop_in(knot), mode) for knot in sorted(knots, key=min)]

    def _loop_in(self, knot: set[str]) -> list[str]:
        start = min(knot - self.joins)
        came_from: dict[str, str] = {}
        for before, after in nx.bfs_edges(self.graph.subgraph(knot), start, sort_neighbors=sorted):
            came_from[after] = before
            if self.graph.has_edge(after, start):
                break
        loop = [next(reversed(came_from))]
        while loop[-1] != start:
            loop.append(came_from[loop[-1]])
        return loop[::-1]

    def _describe(self, loop: list[str], mode: str) -> Problem:
        pairs = list(zip(loop, [*loop[1:], loop[0]], strict=True))
        links = [self._leaving[before][after] for before, after in pairs]
        lines = [f"under /.{mode} these nodes wait in a cycle: {' -> '.join([*loop, loop[0]])}"]
        for (before, after), link in zip(pairs, links, strict=True):
            lines.append(f"  {before} -> {after}: {link.explain()}")
        structural = any(link.kind == "structure" for link in links)
        lines.append("  Remove one of these edges" + ", or run /.tree.no-structure" * structural)
        written = (one.origin for one in links if isinstance(one.origin, Reference))
        place = next((one.problem("", "") for one in written), Problem("", ""))
        return Problem("cycle", "\n".join(lines), tuple(loop), place.file, place.line)
