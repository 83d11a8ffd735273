"""What a node stands for at one end of an edge. A category costs one join, not N x M edges."""

from collections.abc import Collection, Iterator

from swaw_async.home.maps.reader import Node
from swaw_async.planner.edges.graph import Link, LinkGraph
from swaw_async.planner.idle import idle_members
from swaw_async.planner.participants import Participants
from swaw_async.planner.references import Reference
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.names import is_within
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.verbs import EXCLUSION_CODES


class Ends:
    def __init__(self, who: Participants, links: LinkGraph) -> None:
        self._who = who
        self._links = links
        self._sets: dict[tuple[str, bool], dict[str, None]] = {}
        self._exclusions = [
            (reference, target)
            for reference, target in who.declared
            if reference.key in EXCLUSION_CODES
        ]
        self._dropped_variants = self._find_dropped_variants()

    def members(self, node: Node, *, as_target: bool) -> Collection[str]:
        """The callables that an edge binds."""
        if node.callable:
            return (node.id,) if node.id in self._who.callables else ()
        if (node.id, as_target) not in self._sets:
            self._sets[node.id, as_target] = {
                one: None
                for one in self._taking_part(node, as_target=as_target)
                if one not in self._dropped_variants
                and not self._who.is_ruled_out(self._who.callables[one])
            }
        return self._sets[node.id, as_target]

    def awaited(self, category: Node, *, as_target: bool) -> list[str]:
        """The members that whoever comes after a category waits for."""
        who, bound = self._who, self.members(category, as_target=as_target)
        if as_target:
            every = who.members(category)
        else:
            every = [who.callables[one] for one in who.beneath(category.id)]
        idle = idle_members(every, who.is_ruled_out, self._dropped_variants.__contains__)
        return [one for one in bound if one not in idle]

    def vertex(self, node: Node, kind: str, *, as_target: bool, later: bool) -> str:
        """Where the edge is attached: the callable, or a join before or after the members."""
        if node.callable:
            return node.id
        members = self.members(node, as_target=as_target)
        join = node.id + "/.start" * later
        if len(members) > len(self.members(node, as_target=False)) > 0:
            join += "/.included"  # With `includes`, it stands for more than as a source.
        if join not in self._links.joins:
            self._links.joins.add(join)
            link = Link(kind, True, f"through the category {node.id}", is_membership=True)
            for one in members if later else self.awaited(node, as_target=as_target):
                self._links.add(*((join, one) if later else (one, join)), link)
        return join

    def _taking_part(self, node: Node, *, as_target: bool) -> list[str]:
        if node.callable:
            return [node.id] if node.id in self._who.callables else []
        if not as_target:
            return self._who.beneath(node.id)
        return [one.id for one in self._who.members(node) if one.id in self._who.callables]

    def _sides(self, reference: Reference, target: Node) -> tuple[list[str], list[str]]:
        these, those = self._who.sides(reference.source, target)
        taking_part = self._who.callables
        return [o for o in these if o in taking_part], [o for o in those if o in taking_part]

    def _find_dropped_variants(self) -> set[str]:
        """Nodes that `--skip` took out of a conflict, with all beneath them."""
        dropped: set[str] = set()
        skipped = self._who.skipped
        for reference, target in self._exclusions:
            ends = self._sides(reference, target)
            for these, those in (ends, ends[::-1]):
                if reference.key == "conflicts" and any(o not in skipped for o in those):
                    for one in (one for one in these if skipped.get(one) == Reason.REQUESTED):
                        dropped.update((one, *self._who.beneath(one)))
        return dropped

    def exclusion_problems(self, skipped: Collection[str]) -> Iterator[Problem]:
        reported: set[frozenset[str]] = set()
        for reference, target in self._exclusions:
            these, those = (
                [o for o in end if o not in skipped] for end in self._sides(reference, target)
            )
            pair = next(((a, b) for a in these[:2] for b in those[:2] if a != b), None)
            if pair and frozenset(pair) not in reported:
                reported.add(frozenset(pair))
                first, second = pair
                choices = (
                    self._choice(reference, reference.source, these, first, keeping=second),
                    self._choice(reference, target, those, second, keeping=first),
                )
                offered = " or ".join(f"--skip {one}" for one in choices if one)
                step = f"choose with {offered}"
                if not all(choices):
                    step = "one needs or holds the other, so remove this reference"
                    step += f", or use {offered}" * bool(offered)
                message = f"forbids running both {first} and {second}; {step}"
                yield reference.problem(EXCLUSION_CODES[reference.key], message, *pair)

    def _choice(
        self, reference: Reference, end: Node, running: list[str], member: str, *, keeping: str
    ) -> str | None:
        """What `--skip` must name to drop one end, unless `keeping` would go with it."""
        name, lost = end.id, set(running)
        if keeping in lost or is_within(keeping, name) or self._who.is_requested(name):
            name, lost = member, {member}
        lost.update(self._who.beneath(name))
        is_needed = self._links.needs(keeping, lost, through_sets=reference.key != "conflicts")
        return None if is_needed else name
