"""Copies the nodes and edges within one `each` for each of its items."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from swaw_async.planner.callables import Callables
from swaw_async.planner.each.fans import Fan
from swaw_async.planner.each.instance_maker import InstanceMaker
from swaw_async.planner.each.picks import Picks
from swaw_async.planner.plan import Edge, Item, PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.reasons import Reason


@dataclass(slots=True)
class Copies:
    """`nodes` has each template's copies, and `members` those that the template then stands for."""

    nodes: dict[str, list[PlanNode]] = field(default_factory=dict)
    members: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    # A clean-up outside waits for a service's end, and a join only for its readiness.
    to_cleanups: list[Edge] = field(default_factory=list)


class Copier:
    """Goes template by template, so that a copy can stand where its template stands."""

    def __init__(self, fan: Fan, items: Sequence[Item], picks: Picks, callables: Callables) -> None:
        self._fan, self._picks, self._callables = fan, picks, callables
        outer = fan.callables[0].item
        self._items = items
        if outer is not None:
            self._items = [
                Item(
                    one.name,
                    {**outer.values, **one.values},
                    outer.matches + one.matches,
                    one.maker or outer.maker,
                )
                for one in items
            ]
        self._roots = [f"{fan.root}/@{item.name}" for item in items]
        self._ids = {
            node.id: [root + node.id[len(fan.root) :] for root in self._roots] for node in fan.nodes
        }
        # For each template, the numbers of the items for which it is skipped, and why.
        self._skipped: dict[str, dict[int, Reason]] = {}

    def copy(self, joins: Collection[str]) -> Copies:
        """`joins` are the templates that stay in the plan, to stand for their copies."""
        copies = Copies()
        for template in self._fan.nodes:
            ids = self._ids[template.id]
            copies.nodes[template.id] = self._nodes_of(template)
            # Like any member of a category, one that `when` rules out holds nothing back.
            skipped = self._skipped[template.id]
            members = copies.members[template.id] = list(enumerate(ids))
            if skipped:
                members[:] = [one for one in members if skipped.get(one[0]) != reasons.CONDITION]
            copies.edges += self._edges_into(template.id)
            if template.id in joins:
                copies.edges += [Edge(one, template.id, "requires") for _, one in members]
            for _, after, kind, hard in self._fan.leaving.get(template.id, ()):
                if kind == "cleanup":
                    copies.to_cleanups += [Edge(one, after, kind, hard) for one in ids]
        return copies

    def _edges_into(self, template_id: str) -> list[Edge]:
        ids, edges = self._ids[template_id], []
        for before, _, kind, hard in self._fan.entering.get(template_id, ()):
            earlier = self._ids.get(before) or [before] * len(ids)
            edges += [Edge(*pair, kind, hard) for pair in zip(earlier, ids, strict=True)]
        return edges

    def _skips_of(self, template: PlanNode) -> dict[int, Reason]:
        """The copies that `--skip` names, and those that need a skipped one of their instance."""
        skipped: dict[int, Reason] = {}
        for edge in self._fan.entering.get(template.id, ()):
            if edge.hard:
                skipped |= self._skipped.get(edge.before, {})
        if self._picks.skipped:
            ids = enumerate(self._ids[template.id])
            skipped |= {at: reasons.REQUESTED for at, one in ids if self._picks.is_skipped(one)}
        return skipped

    def _nodes_of(self, template: PlanNode) -> list[PlanNode]:
        assert template.template is not None
        skipped = self._skipped[template.id] = self._skips_of(template)
        inner_owners = template.template.owners[1:]
        rest = replace(template.template, owners=inner_owners) if inner_owners else None
        maker = InstanceMaker(self._callables, template) if template.callable and not rest else None
        nodes = []
        for at, (node_id, item) in enumerate(zip(self._ids[template.id], self._items, strict=True)):
            if at in skipped and template.callable:
                node = template._replace(id=node_id, item=item, template=None, skipped=skipped[at])
            elif maker is not None:
                node = maker.make(node_id, item)
                if node.skipped:
                    skipped[at] = node.skipped
            else:
                node = template._replace(id=node_id, item=item, template=rest)
            if template.cleans:
                owners = (self._ids[one][at] if one in self._ids else one for one in node.cleans)
                node = node._replace(cleans=tuple(owners))
            nodes.append(node)
        return nodes
