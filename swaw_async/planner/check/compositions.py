"""For `swaw check`: the exclusions whose ends one skill or playbook brings into a Run together.

A node has up to three vertices: its id (it runs or, for a category, something beneath it does),
`_WHOLE` (it is there with all it holds and includes) and `_CALLED` (it is the target of a call).
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from swaw_async.graph.checks.edges import ROLE, TypedEdge
from swaw_async.graph.checks.exclusions import find_exclusions
from swaw_async.home.maps.reader import Node
from swaw_async.planner.participants import PULLING, Declared, Participants, without
from swaw_async.planner.references import Reference, declarers_of, follow, references_of
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.verbs import EXCLUSION_CODES

_WHOLE, _CALLED = ROLE + "whole", ROLE + "called"
_AS_VARIANTS = "they meet only through variants in a category, so a call must choose with --skip"


class ExclusionFinder:
    def __init__(self, participants: Participants) -> None:
        self._maps = participants.maps
        self._participants = participants
        self._links: list[TypedEdge] = []
        self._declared: dict[tuple[str, ...], Declared] = {}
        # Each excluding edge between two vertices, and the declaration that it stands for.
        self._excluding: dict[TypedEdge, tuple[str, ...]] = {}

    def findings(self, nodes: list[Node]) -> list[Problem]:
        self._explore(nodes)
        for key, (reference, target) in self._declared.items():
            self._add_exclusion(key, reference, target)
        found = self._worst(self._links)
        # `--skip` takes a variant out of its category. Only what meets without that is an error.
        variants: set[str] = set()
        for key, (reference, target) in self._declared.items():
            if reference.key == "conflicts" and found[key].severity == "error":
                these, those = self._participants.sides(reference.source, target)
                variants.update(one + _WHOLE for one in (*these, *those))
        if variants:
            firm = [one for one in self._links if one.verb != "holds" or one.target not in variants]
            for key, one in self._worst(firm).items():
                if one.severity != found[key].severity:
                    one = replace(one, message=f"{one.message.partition(';')[0]}; {_AS_VARIANTS}")
                found[key] = one
        return list(found.values())

    def _worst(self, links: list[TypedEdge]) -> dict[tuple[str, ...], Problem]:
        worst: dict[tuple[str, ...], Problem] = {}
        findings = find_exclusions(links, list(self._excluding))
        for key, one in zip(self._excluding.values(), findings, strict=True):
            if key not in worst or one.severity == "error":
                worst[key] = one
        return worst

    def _explore(self, nodes: list[Node]) -> None:
        pending = [(node, _CALLED if node.flow.is_playbook else "") for node in nodes]
        seen = set(pending)
        for node, role in pending:
            for verb, target, target_role in self._steps(node, role):
                self._links.append(TypedEdge(node.id + role, verb, target.id + target_role))
                if (target, target_role) not in seen:
                    seen.add((target, target_role))
                    pending.append((target, target_role))

    def _steps(self, node: Node, role: str) -> Iterator[tuple[str, Node, str]]:
        for reference in references_of(node):
            key = reference.key
            is_step = key in ("includes", "steps") if role else key in PULLING
            if (is_step or key in EXCLUSION_CODES) and (target := follow(self._maps, reference)):
                if is_step:
                    is_whole = key == "includes" or not target.callable
                    yield key, target, _WHOLE if is_whole else ""
                else:
                    pair = key, *sorted((node.id, target.id))
                    self._declared.setdefault(pair, (reference, target))
        if not role:
            yield from (("is-in", one, "") for one in islice(declarers_of(node), 1, 2))
        elif node.callable or role == _CALLED:
            yield "", node, ""
        if role == _WHOLE:
            for child in self._maps.children(node):
                if not (child.callable and self._participants.is_ruled_out(child)):
                    yield "holds", child, _WHOLE

    def _add_exclusion(self, key: tuple[str, ...], reference: Reference, target: Node) -> None:
        source, place = reference.source, reference.place
        if source.callable and target.callable:
            self._excluding[TypedEdge(source.id, reference.key, target.id, *place)] = key
            return
        for sides in _disjoint(*self._participants.sides(source, target)):
            number = len(self._excluding)
            near, far = f"{source.id}{ROLE}{number}<", f"{target.id}{ROLE}{number}>"
            self._excluding[TypedEdge(near, reference.key, far, *place)] = key
            for end, side in zip((near, far), sides, strict=True):
                self._links += (TypedEdge(one, "", end) for one in side)


def _disjoint(these: list[str], those: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Splits a conflict between two sets that overlap into conflicts between disjoint sets."""
    shared = set(these).intersection(those)
    if len(these) > len(those):
        yield without(these, shared), those
    else:
        yield these, without(those, shared)
    # Members of both sides exclude each other, and any two differ in some bit of their place.
    places = list(enumerate(sorted(shared)))
    for bit in range(max(len(shared) - 1, 0).bit_length()):
        with_bit = [one for place, one in places if place >> bit & 1]
        yield with_bit, [one for place, one in places if not place >> bit & 1]
