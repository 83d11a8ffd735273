"""What the prerequisites of a node that runs alone leave in the project."""

from collections.abc import Callable

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.references import declarers_of, references_of


def collected_upstream(
    maps: SkillMaps, node: Node, with_values: Callable[[Node], Node]
) -> tuple[str, ...]:
    """The `collect` paths of all that a node requires, however far upstream.

    Those nodes take no part in the call, so whatever is wrong with them is not reported.
    """
    reported = len(maps.problems)
    found: dict[str, Node] = {}
    pending = _required_by(maps, node, ("requires",))
    while pending:
        one = pending.pop()
        if one.id not in found and one is not node:
            found[one.id] = one
            pending += _required_by(maps, one, ("requires", "inputs", "includes", "steps"))
            if not one.callable:
                pending += maps.walk(one)
    writers = [with_values(one) for one in found.values() if one.flow.contract.outputs]
    del maps.problems[reported:]
    outputs = (output for one in writers for output in one.flow.contract.outputs.values())
    return tuple(sorted({output.collect for output in outputs if output.collect}))


def _required_by(maps: SkillMaps, node: Node, verbs: tuple[str, ...]) -> list[Node]:
    references = (one for declarer in declarers_of(node) for one in references_of(declarer))
    ids = [one.target_id or "" for one in references if one.key in verbs]
    required = [found for one in ids if "/" in one and (found := maps.find(one))]
    return required + _ordered_parent(node)


def _ordered_parent(node: Node) -> list[Node]:
    """The nearest callable above a node, if an `order` puts its children after it."""
    lineage = []
    above = node.parent
    while above:
        lineage.append(above)
        above = above.parent
    order = next((one.flow.order for one in lineage if one.flow.order), None)
    return [one for one in lineage if one.callable][:1] if order == "parent-success" else []
