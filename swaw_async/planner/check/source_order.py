"""For `swaw check`: the `unordered-source` problems that the call of one task would meet."""

from collections.abc import Sequence

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.build import Planner
from swaw_async.planner.plan import Edge, PlanNode, PlanRequest
from swaw_async.planner.references import declarers_of, references_of
from swaw_async.planner.unordered_sources import unordered_sources
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.names import Target


def unordered_in_calls(
    maps: SkillMaps,
    caller: Caller,
    nodes: Sequence[Node],
    completed: Sequence[PlanNode],
    edges: Sequence[Edge],
) -> list[Problem]:
    """`completed` and `edges` are those of all nodes together, which need never be one Run."""
    explicit = [edge for edge in edges if edge.kind != "structure"]
    if not (maps.task_view and any(unordered_sources(maps, completed, explicit))):
        return []
    by_id = {node.id: node for node in completed}
    found: list[Problem] = []
    for node in filter(_brings_several_together, nodes):
        maps.problems = []
        request = PlanRequest(Target(node.id, "tree"), caller, names=(node.id,))
        try:
            outline = Planner(maps, request).outline_target()
        except Refusal:  # Other checks tell why this cannot be called.
            continue
        running = [by_id[one.id] for one in outline.steps if one.id in by_id and not one.skipped]
        found += unordered_sources(maps, running, outline.edges)
    return found


def _brings_several_together(node: Node) -> bool:
    """A callable with one reference adds nothing to what the call of that other node meets."""
    references = sum(len(references_of(one)) for one in declarers_of(node))
    return "/" in node.id and (not node.callable or references > 1)
