"""Finds a source that another task of the Run writes, with nothing to put the two in order."""

import posixpath
from collections.abc import Iterator, Sequence

from swaw_async.home.maps.reader import SkillMaps
from swaw_async.planner.plan import Edge, PlanNode
from swaw_async.planner.writers import Writers
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Problem, quoted
from swaw_async.protocol.tasks.task_file import task_name


def unordered_sources(
    maps: SkillMaps, nodes: Sequence[PlanNode], edges: Sequence[Edge]
) -> Iterator[Problem]:
    """In make, naming a file orders its rule first. Here the reader might get the old file."""
    running = [node for node in nodes if node.callable and not node.skipped]
    writers = Writers(running)
    if not writers:
        return
    successors: dict[str, list[str]] = {}
    for edge in edges:
        successors.setdefault(edge.before, []).append(edge.after)
    # Instances are ordered alike, so the first of each pair of templates answers for all.
    examined: set[tuple[str, str]] = set()
    for node in running:
        for pattern in node.contract.sources:
            writer = writers.of(posixpath.normpath(pattern))
            if writer is None:
                continue
            if "@" in writer or "@" in node.id:
                pair = template_id(writer), template_id(node.id)
                if pair in examined:
                    continue
                examined.add(pair)
            if not (_leads(successors, writer, node.id) or _leads(successors, node.id, writer)):
                cause = f"sources {quoted(pattern)} is an output of {writer}, which may run later"
                message = f'{cause}; add inputs = ["{task_name(template_id(writer))}"], or requires'
                reader = maps.require(template_id(node.id))
                if reader.task_view:
                    yield reader.problem("unordered-source", message, "sources", value=pattern)


def _leads(successors: dict[str, list[str]], start: str, goal: str) -> bool:
    seen, pending = {start}, [start]
    while pending and goal not in seen:
        fresh = set(successors.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return goal in seen
