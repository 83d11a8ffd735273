"""What a node stands for at one end of an edge or an exclusion.

A category stands for its members. It costs one join, not N x M edges.
"""

from collections.abc import Collection, Iterator
from itertools import permutations, product

from swaw_async.home.maps.reader import Node
from swaw_async.planner.edges.graph import EdgeLabel, PlanGraph
from swaw_async.planner.participants import Participants
from swaw_async.protocol import reasons
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.names import is_within
from swaw_async.protocol.verbs import EXCLUSION_CODES


class Endpoints:
    def __init__(self, participants: Participants, graph: PlanGraph) -> None:
        self._participants = participants
        self._graph = graph
        self._members: dict[tuple[str, bool], dict[str, None]] = {}
        self._exclusions = [one for one in participants.declared if one[0].key in EXCLUSION_CODES]
        self._dropped = set(self._dropped_variants())

    def members(self, node: Node, *, as_target: bool) -> Collection[str]:
        """The callables that an edge binds."""
        callables = self._participants.callables
        if node.callable:
            return (node.id,) if node.id in callables else ()
        if (node.id, as_target) not in self._members:
            nodes = self._candidates(node, as_target)
            kept = [one for one in nodes if one.id in callables and one.id not in self._dropped]
            ids = [one.id for one in kept if not self._participants.is_ruled_out(one)]
            self._members[node.id, as_target] = dict.fromkeys(ids)
        return self._members[node.id, as_target]

    def awaited(self, category: Node, *, as_target: bool) -> list[str]:
        """The members that whoever comes after a category waits for."""
        idle = self._participants.idle_members(self._candidates(category, as_target), self._dropped)
        return [one for one in self.members(category, as_target=as_target) if one not in idle]

    def vertex(self, node: Node, kind: str, *, as_target: bool, later: bool) -> str:
        """Where the edge is attached: the callable, or a join before or after the members."""
        if node.callable:
            return node.id
        members = self.members(node, as_target=as_target)
        join = f"{node.id}/.start" if later else node.id
        beneath = len(self.members(node, as_target=False))
        if beneath and (len(members) > beneath or (as_target and node.flow.steps)):
            # With `includes` or `steps`, it stands for others than as a source.
            join += "/.included"
        if join not in self._graph.joins:
            self._graph.joins.add(join)
            label = EdgeLabel(kind, True, f"through the category {node.id}", is_membership=True)
            if later:
                for member in members:
                    self._graph.add(join, member, label)
            else:
                for member in self.awaited(node, as_target=as_target):
                    self._graph.add(member, join, label)
        return join

    def _candidates(self, category: Node, as_target: bool) -> list[Node]:
        if as_target:
            return self._participants.members(category)
        callables = self._participants.callables
        return [callables[one] for one in self._participants.beneath(category.id)]

    def _sides(self, source: Node, target: Node, without: Collection[str] = ()) -> list[list[str]]:
        callables = self._participants.callables
        sides = self._participants.sides(source, target)
        return [[one for one in side if one in callables and one not in without] for side in sides]

    def _dropped_variants(self) -> Iterator[str]:
        """Nodes that `--skip` took out of a conflict, with all beneath them."""
        skipped = self._participants.skipped
        for reference, target in self._exclusions:
            for these, those in permutations(self._sides(reference.source, target)):
                if reference.key == "conflicts" and any(one not in skipped for one in those):
                    for one in these:
                        if skipped.get(one) == reasons.REQUESTED:
                            yield from (one, *self._participants.beneath(one))

    def exclusion_problems(self, skipped: Collection[str]) -> Iterator[Problem]:
        """One problem for each pair of nodes that exclude each other and would both run."""
        reported: set[frozenset[str]] = set()
        for reference, target in self._exclusions:
            these, those = self._sides(reference.source, target, without=skipped)
            pair = next(((a, b) for a, b in product(these[:2], those[:2]) if a != b), None)
            if pair is None or frozenset(pair) in reported:
                continue
            reported.add(frozenset(pair))
            first, second = pair
            choices = (
                self._to_skip(reference.key, reference.source, these, first, keeping=second),
                self._to_skip(reference.key, target, those, second, keeping=first),
            )
            offered = " or ".join(f"--skip {one}" for one in choices if one)
            step = "one needs or holds the other, so remove this reference"
            if all(choices):
                step = f"choose with {offered}"
            elif offered:
                step += f", or use {offered}"
            message = f"forbids running both {first} and {second}; {step}"
            yield reference.problem(EXCLUSION_CODES[reference.key], message, *pair)

    def _to_skip(self, verb: str, end: Node, running: list[str], member: str, keeping: str) -> str:
        """What `--skip` must name to drop one end. Empty if `keeping` would go with it."""
        name, lost = end.id, set(running)
        if keeping in lost or is_within(keeping, name) or self._participants.is_requested(name):
            name, lost = member, {member}
        lost.update(self._participants.beneath(name))
        return "" if self._graph.needs(keeping, lost, through_sets=verb != "conflicts") else name
