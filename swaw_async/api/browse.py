"""The maps, a little at a time. These functions read files, so use `off_loop`."""

from collections.abc import Sequence
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.maps.help import HelpEntry, read_help, read_whole_help
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.resolver import Resolver
from swaw_async.home.tasks.access import read_maps
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.questions import confirm_of
from swaw_async.planner.references import declarers_of, references_of
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.help_text import summary_of
from swaw_async.protocol.names import parse_node_id


def list_directory(layout: Layout, node: str | None) -> tuple[Sequence[str], Sequence[Problem]]:
    """The names of a node's children, or of the maps, and any problems. No child is read."""

    def read(maps: SkillMaps) -> tuple[Sequence[str], Sequence[Problem]]:
        if node is None:
            return maps.map_ids(), maps.problems
        return maps.require(parse_node_id(node, allow_map=True)).children, maps.problems

    return read_maps(layout, read)


def summarize(layout: Layout, ids: list[str], language: str) -> tuple[list[HelpEntry], set[str]]:
    """Each node's line of `/.help`, and the ids of those that are broken or gone."""
    return read_maps(layout, lambda maps: _summarize(maps, ids, language))


def _summarize(maps: SkillMaps, ids: list[str], language: str) -> tuple[list[HelpEntry], set[str]]:
    entries = []
    broken = set()
    for node_id in ids:
        if node := maps.find(node_id):
            text = read_help(maps, node, language)
            summary = summary_of(text) if text else None
            entries.append(HelpEntry(node.id, node.callable, summary, len(node.children)))
        else:
            entries.append(HelpEntry(node_id, False, None, 0))
            broken.add(node_id)
    return entries, broken.union(*(problem.nodes for problem in maps.problems))


def describe_node(maps: SkillMaps, node_id: str, language: str) -> dict[str, Any]:
    """The document of `skill show`. A release that is missing shows in `releaseProblem`."""
    from swaw_async.api.tasks import schema_of_params
    from swaw_async.home.skills.sources import describe_source

    node = maps.require(node_id)
    text = read_whole_help(maps, node, language)
    settings = Inheritance(maps).settings(node).to_json() | node.flow.contract.to_json()
    if confirm := confirm_of(maps, node):
        settings["confirm"] = confirm
    if node.flow.each:
        settings["each"] = node.flow.each.to_json()
    maps.raise_problems()
    skill, release, problem = node.skill, None, None
    try:
        release = Resolver(maps.layout).resolve(skill, node.id).to_json() if skill else None
    except Refusal as refusal:
        problem = str(refusal)
    return {
        "id": node.id,
        "callable": node.callable,
        "kind": node.flow.kind,
        "help": text,
        "module": skill.module if skill else None,
        "version": skill.version if skill else None,
        "executable": skill.executable if skill else None,
        "arguments": list(skill.arguments) if skill else [],
        "moduleRelease": release,
        "releaseProblem": problem,
        "order": node.flow.order,
        "settings": settings,
        "paramsSchema": schema_of_params(maps, node),
        **describe_source(maps.layout, node),
        "edges": _edges(node),
        "children": [f"{node.id}/{name}" for name in node.children],
    }


def _edges(node: Node) -> list[dict[str, str]]:
    """The node's own references, and those of the categories above it, which bind it too."""
    return [
        {"verb": one.key, "target": one.target_id or one.text, "declaredIn": declarer.id}
        for declarer in declarers_of(node)
        for one in references_of(declarer)
    ]
