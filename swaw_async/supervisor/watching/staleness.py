"""How a change spreads through a plan."""

from collections.abc import Iterable

from swaw_async.planner.plan import Plan


def with_dependents(plan: Plan, ids: Iterable[str]) -> set[str]:
    """These nodes, and all that need their success."""
    reached = set(ids)
    before = _prerequisites(plan)
    for node in plan.nodes:
        if not reached.isdisjoint(before.get(node.id, ())):
            reached.add(node.id)
    return reached


def has_dependents(plan: Plan, service: str, probe: str | None) -> bool:
    """Whether a callable needs the service, other than its probe and the clean-ups."""
    later = with_dependents(plan, [service]) - {service, probe}
    return any(one.id in later and one.callable and not one.cleans for one in plan.nodes)


def redefined_nodes(old: Plan, new: Plan) -> set[str]:
    """The nodes of `old` that `new` lacks, or declares in another way."""
    then, now = _definitions(old), _definitions(new)
    return {node_id for node_id in then if then[node_id] != now.get(node_id)}


def _prerequisites(plan: Plan) -> dict[str, set[str]]:
    before: dict[str, set[str]] = {}
    for edge in plan.edges:
        if edge.hard:
            before.setdefault(edge.after, set()).add(edge.before)
    return before


def _definitions(plan: Plan) -> dict[str, object]:
    before = _prerequisites(plan)
    return {
        node.id: (node, before.get(node.id), plan.env_files.get(node.settings.env_file))
        for node in plan.nodes
    }
