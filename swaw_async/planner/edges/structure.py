"""Structural edges: from a callable to the callables that it is the nearest ancestor of."""

from collections.abc import Iterable, Iterator

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.edges.graph import EdgeLabel
from swaw_async.planner.participants import Participants

_FORCED = EdgeLabel("structure", True, "as the method puts each child after its parent")
_DECLARED = EdgeLabel("structure", True, 'from order = "parent-success"')


def structural_edges(participants: Participants, mode: str) -> Iterator[tuple[str, str, EdgeLabel]]:
    """The edges from parents to children. A parent that a child needs becomes a participant."""
    if mode != "tree.no-structure":
        selected = participants.selected
        roots = [*participants.selection_roots, *participants.named_parents]
        for parent, child, declared in _pairs(participants.maps, roots):
            is_selected = parent.id in selected and child.id in selected
            if is_selected and (declared or mode == "tree.parent-success"):
                yield parent.id, child.id, _DECLARED if declared else _FORCED
    for parent, child, declared in _pairs(participants.maps, participants.required_subtrees):
        is_required = child.id in participants.callables and child.id not in participants.selected
        if declared and is_required:
            # A parent that `when` rules out is in no set, but its child still needs it.
            participants.join(parent)
            yield parent.id, child.id, _DECLARED


def _pairs(maps: SkillMaps, roots: Iterable[Node]) -> Iterator[tuple[Node, Node, bool]]:
    """Each callable's nearest callable ancestor, itself, and whether their order is declared."""
    pending: list[tuple[Node, Node | None, bool, bool]]
    pending = [(root, None, False, False) for root in reversed(list(roots))]
    while pending:
        node, ancestor, in_force, unbroken = pending.pop()
        if node.flow.order is not None:
            in_force = node.flow.order == "parent-success"
        if node.callable:
            if ancestor is not None:
                yield ancestor, node, unbroken
            ancestor, unbroken = node, True
        if node.children:
            unbroken = unbroken and in_force
            pending += [(child, ancestor, in_force, unbroken) for child in maps.children(node)]
