"""Structural edges: from a callable to the callables that it is the nearest ancestor of."""

from collections.abc import Iterator

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.edges.graph import Link
from swaw_async.planner.participants import Participants

_FORCED = Link("structure", True, "as the method puts each child after its parent")
_DECLARED = Link("structure", True, 'from order = "parent-success"')


def structural_edges(maps: SkillMaps, who: Participants, mode: str) -> list[tuple[str, str, Link]]:
    edges = []
    if mode != "tree.no-structure":
        for root in who.selection_roots:
            for parent, child, declared in _lineage(maps, root):
                if declared or mode == "tree.parent-success":
                    edges.append((parent.id, child.id, _DECLARED if declared else _FORCED))
    for root in who.required_roots.values():
        for parent, child, declared in _lineage(maps, root):
            if declared and child.id in who.callables and child.id not in who.selected:
                # A parent that `when` rules out is in no set, but its child still needs it.
                who.join(parent)
                edges.append((parent.id, child.id, _DECLARED))
    return edges


def _lineage(maps: SkillMaps, root: Node) -> Iterator[tuple[Node, Node, bool]]:
    """Each callable with its nearest callable ancestor, and whether their order is declared."""
    pending: list[tuple[Node, Node | None, bool, bool]] = [(root, None, False, False)]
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
