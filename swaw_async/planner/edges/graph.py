"""The one graph in which structural and explicit edges meet."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from swaw_async.planner.plan import Edge
from swaw_async.planner.references import Reference
from swaw_async.protocol.errors import Problem

if TYPE_CHECKING:  # The methods import it, since a single node needs no graph.
    import networkx as nx


@dataclass(slots=True)
class EdgeLabel:
    """What an edge means. `origin` is the reference that asked for it, or a phrase to show."""

    kind: str
    hard: bool
    origin: Reference | str
    is_membership: bool = False
    is_input: bool = False

    @property
    def is_use(self) -> bool:
        """Whether the later node uses the earlier, so that the earlier's clean-up waits for it."""
        return self.is_membership or self.kind in ("requires", "validates-with")

    def __str__(self) -> str:
        if isinstance(self.origin, str):
            return f"{self.kind}, {self.origin}"
        file, line = self.origin.place
        return f"{self.origin} in {file}:{line}"


class PlanGraph:
    """The labelled edges of a plan. networkx gets only the ids, to find the order and cycles."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.leaving: dict[str, dict[str, EdgeLabel]] = {one: {} for one in ids}
        self.joins: set[str] = set()
        # For each node, the prerequisites that nothing but its inputs joins it to.
        self.suppliers: dict[str, set[str]] = {}

    def add(self, before: str, after: str, label: EdgeLabel) -> None:
        """Adds an edge. Two nodes have only one: the first, unless a later one says more."""
        if before not in self.leaving or after not in self.leaving:
            self.leaving.setdefault(before, {})
            self.leaving.setdefault(after, {})
        present = self.leaving[before].setdefault(after, label)
        if present is label:
            if label.is_input:
                self.suppliers.setdefault(after, set()).add(before)
            return
        if after in self.suppliers and not label.is_input:
            self.suppliers[after].discard(before)
        if (label.hard, label.is_use) > (present.hard, present.is_use):
            self.leaving[before][after] = label

    def predecessors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {one: [] for one in self.leaving}
        for before, leaving in self.leaving.items():
            for after in leaving:
                found[after].append(before)
        return found

    def needs(self, later: str, earlier: Collection[str], *, through_sets: bool) -> bool:
        """Whether hard edges lead to `later`. `through_sets`: also as members of a category."""
        seen, pending = set(earlier), list(earlier)
        while pending and later not in seen:
            before = pending.pop()
            for after, label in self.leaving[before].items():
                has_left = label.is_membership and not through_sets and before in earlier
                if label.hard and not has_left and after not in seen:
                    seen.add(after)
                    pending.append(after)
        return later in seen

    def soften_into(self, ids: set[str]) -> None:
        for leaving in self.leaving.values():
            for after in ids.intersection(leaving):
                leaving[after] = replace(leaving[after], hard=False)

    def ordered(self) -> list[str] | None:
        """The ids layer by layer, each layer in byte order. None if there is a cycle."""
        import networkx as nx

        with self._as_networkx() as graph, suppress(nx.NetworkXUnfeasible):
            return [one for layer in nx.topological_generations(graph) for one in sorted(layer)]
        return None

    def edges_in(self, order: list[str]) -> list[Edge]:
        edges = []
        for before in order:
            leaving = self.leaving[before]
            for after in sorted(leaving):
                label = leaving[after]
                # This takes half the time of `Edge(...)`, which is a hundredth of a large plan.
                edges.append(tuple.__new__(Edge, (before, after, label.kind, label.hard)))
        return edges

    def cycles(self, mode: str) -> list[Problem]:
        """One shortest cycle through the least node of each strongly connected component."""
        import networkx as nx

        problems = []
        with self._as_networkx() as graph:
            components = [one for one in nx.strongly_connected_components(graph) if len(one) > 1]
            for component in sorted(components, key=min):
                start = min(component - self.joins)
                found = nx.bfs_predecessors(graph.subgraph(component), start, sort_neighbors=sorted)
                came_from = dict(found)
                cycle = [next(one for one in came_from if start in self.leaving[one])]
                while cycle[-1] != start:
                    cycle.append(came_from[cycle[-1]])
                problems.append(self._describe(cycle[::-1], mode))
        return problems

    @contextmanager
    def _as_networkx(self) -> Iterator["nx.DiGraph[str]"]:
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.leaving)
        graph.add_edges_from((one, after) for one, ids in self.leaving.items() for after in ids)
        yield graph
        # It refers to itself through its views, so it would stay until a full collection.
        graph.clear()

    def _describe(self, cycle: list[str], mode: str) -> Problem:
        path = [*cycle, cycle[0]]
        labels = {(before, after): self.leaving[before][after] for before, after in pairwise(path)}
        lines = [f"under /.{mode} these nodes wait in a cycle: {' -> '.join(path)}"]
        lines += [f"  {before} -> {after}: {label}" for (before, after), label in labels.items()]
        lines.append("  Remove one of these edges")
        if any(label.kind == "structure" for label in labels.values()):
            lines[-1] += ", or run /.tree.no-structure"
        places = (one.origin.place for one in labels.values() if isinstance(one.origin, Reference))
        file, line = next(places, (None, None))
        return Problem("cycle", "\n".join(lines), tuple(cycle), file, line)
