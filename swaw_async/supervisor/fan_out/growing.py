"""Tells each part of a Run of the instances that it has gained."""

from swaw_async.planner.each.expansion import Growth, as_join
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.events import FannedOut
from swaw_async.supervisor.attempts import RunContext
from swaw_async.supervisor.locks.nesting import Nesting
from swaw_async.supervisor.scheduling.workload import Addition, added_task
from swaw_async.system.clock import now_ms


def event_of(growth: Growth) -> FannedOut:
    """Without items the templates stay what they are, and succeed."""
    return FannedOut(
        now_ms(),
        growth.root,
        growth.items,
        growth.templates if growth.nodes else [],
        [node.to_json() for node in growth.nodes],
        [edge.to_json() for edge in growth.edges],
    )


def take_in(
    growth: Growth,
    context: RunContext,
    nesting: Nesting,
    nodes: list[PlanNode],
    place: dict[str, int],
) -> Addition:
    """Adds to the Run's `nodes` and `place` too. The scheduler is to get the result."""
    context.state.grow(growth)
    if not growth.nodes:
        return Addition()
    first = len(nodes)
    nodes += growth.nodes
    place.update((node.id, at) for at, node in enumerate(growth.nodes, first))
    by_map_id = {template_id(one): place[one] for one in growth.templates}
    templates = [by_map_id[template_id(node.id)] for node in growth.nodes]
    instances: dict[int, list[int]] = {template: [] for template in by_map_id.values()}
    for index, template in enumerate(templates, first):
        instances[template].append(index)
        nesting.add_instance(index, nodes[index], template)
    for template in instances:
        nodes[template] = as_join(nodes[template])
    tasks = [added_task(node, context.state.instances, place) for node in growth.nodes]
    edges = [(place[before], place[after], hard) for before, after, _, hard in growth.edges]
    return context.forecast.expect(tasks, templates)._replace(edges=edges, instances=instances)
