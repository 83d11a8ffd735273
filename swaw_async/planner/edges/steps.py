"""The structural edges that a group's `steps` ask for."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from swaw_async.home.maps.reader import Node
from swaw_async.planner.edges.endpoints import Endpoints
from swaw_async.planner.edges.graph import EdgeLabel, PlanGraph
from swaw_async.planner.participants import Participants
from swaw_async.planner.plan import STEP_JOIN
from swaw_async.planner.references import Reference


class _Boundary(NamedTuple):
    """The place between two steps. `vertex` ends once the earlier step has."""

    vertex: str
    later: list[str]
    label: EdgeLabel


def _reached_from(
    starts: Iterable[str], predecessors: dict[str, list[str]], without: Collection[str] = ()
) -> list[str]:
    reached = dict.fromkeys(starts)
    pending = list(reached)
    while pending:
        for before in predecessors.get(pending.pop(), ()):
            if before not in reached and before not in without:
                reached[before] = None
                pending.append(before)
    return list(reached)


class StepEdges:
    def __init__(self, participants: Participants, endpoints: Endpoints, graph: PlanGraph) -> None:
        self._participants, self._endpoints, self._graph = participants, endpoints, graph

    def add(self, groups: Collection[Node]) -> None:
        """Puts each step after the one before, and with it what only that later step needs.

        In `steps = ["clean", "test"]`, the build that `test` requires must not overtake `clean`.
        """
        if not groups:
            return
        needs = self._graph.predecessors()
        chains = [list(self._boundaries(group)) for group in groups]
        for vertex, later, label in itertools.chain.from_iterable(chains):
            for member in later:
                self._graph.add(vertex, member, label)
        predecessors = self._graph.predecessors()
        for chain in chains:
            # Whatever an earlier step waits for stays before it, so no edge here closes a cycle.
            earlier: set[str] = set()
            for vertex, later, label in chain:
                earlier.update(_reached_from([vertex], predecessors, without=earlier))
                for needed in _reached_from(later, needs, without=earlier)[len(later) :]:
                    if needed not in self._graph.joins and needed not in self._participants.skipped:
                        self._graph.add(vertex, needed, label)
                        predecessors[needed].append(vertex)

    def _boundaries(self, group: Node) -> Iterator[_Boundary]:
        placed: set[str] = set()
        earlier: list[str] = []
        for number, stage in enumerate(group.flow.steps):
            references = [Reference(group, "steps", text) for text in stage]
            named = dict.fromkeys(one for step in references for one in self._members(step))
            # A node that two steps share runs in the first.
            members = [one for one in named if one not in placed]
            placed.update(members)
            if members and earlier:
                label = EdgeLabel("structure", True, references[0])
                yield _Boundary(self._end_of(group, number, earlier, label), members, label)
            earlier = members or earlier

    def _members(self, step: Reference) -> list[str]:
        """A skipped node leaves the order, so that the steps after it still run."""
        participants = self._participants
        node = participants.maps.find(step.target_id or "")
        if node is None:
            return []
        ids = [node.id] if node.callable else self._endpoints.awaited(node, as_target=True)
        if node.callable and node.flow.each:
            ids += participants.beneath(node.id)
        return [
            one for one in ids if one in participants.callables and one not in participants.skipped
        ]

    def _end_of(self, group: Node, number: int, members: list[str], label: EdgeLabel) -> str:
        if len(members) == 1:
            return members[0]
        join = f"{group.id}{STEP_JOIN}{number}"
        self._graph.joins.add(join)
        for member in members:
            self._graph.add(member, join, label)
        return join
