"""Finds, in a plan, the templates that belong to one `each`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from swaw_async.home.maps.reader import Node
from swaw_async.planner.plan import Edge, PlanNode
from swaw_async.protocol.each.declaration import Each
from swaw_async.protocol.names import is_within


@dataclass(slots=True, eq=False)
class Fan:
    """The templates beneath one root, in the plan's order, and the edges that touch them."""

    root: str
    nodes: list[PlanNode] = field(default_factory=list)
    entering: dict[str, list[Edge]] = field(default_factory=dict)
    # Those to nodes outside.
    leaving: dict[str, list[Edge]] = field(default_factory=dict)

    @property
    def callables(self) -> list[PlanNode]:
        return [node for node in self.nodes if node.callable]

    @property
    def owner(self) -> Node:
        assert self.nodes[0].template is not None
        return self.nodes[0].template.owners[0]

    @property
    def each(self) -> Each:
        assert self.nodes[0].template is not None
        return self.nodes[0].template.each

    @property
    def is_awaited(self) -> bool:
        """Whether a node outside needs what the instances make."""
        return any(
            hard and kind in ("requires", "structure") and not is_within(after, self.root)
            for edges in self.leaving.values()
            for _, after, kind, hard in edges
        )


def fans_of(nodes: Sequence[PlanNode], edges: Sequence[Edge]) -> list[Fan]:
    fans: dict[str, Fan] = {}
    fan_of: dict[str, Fan] = {}
    for node in nodes:
        if node.template is not None and not node.reads_items:
            root = node.template_root
            fan_of[node.id] = fan = fans.setdefault(root, Fan(root))
            fan.nodes.append(node)
    for edge in edges if fans else ():
        first, second = fan_of.get(edge.before), fan_of.get(edge.after)
        if second is not None:
            second.entering.setdefault(edge.after, []).append(edge)
        if first is not None and first is not second:
            first.leaving.setdefault(edge.before, []).append(edge)
    return list(fans.values())
