"""The maps, a little at a time. These functions read files, so use `off_loop`."""

from collections.abc import Iterable, Sequence
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.maps.help import HelpEntry, read_help, read_whole_help
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.resolver import Resolver
from swaw_async.home.tasks.access import read_maps
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.questions import confirm_of
from swaw_async.planner.references import declarers_of, references_of
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.help_text import summary_of
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.setting_text import settings_text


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


def existing_ids(layout: Layout, ids: Iterable[str]) -> list[str]:
    """Those of these ids that name a node, or an instance of one."""
    return read_maps(layout, lambda maps: [one for one in ids if maps.exists(template_id(one))])


def flow_texts(node: Node) -> list[bytes]:
    """The `flow.toml` of a node, and of those above it, as they were read."""
    return [node.flow.text, *flow_texts(node.parent)] if node.parent else [node.flow.text]


def describe_for_a_reader(layout: Layout, node_id: str, language: str) -> dict[str, Any]:
    """Like `describe_node`, with `settingsText`. A bad help file only gives `helpProblems`."""

    def read(maps: SkillMaps) -> dict[str, Any]:
        node = maps.require(node_id)
        known = len(maps.problems)
        text = read_whole_help(maps, node, language)
        help_problems = [one.to_json() for one in maps.problems[known:]]
        del maps.problems[known:]
        shown = _describe(maps, node, text)
        written = settings_text(shown["settings"], flow_texts(node))
        script = node.task_view.tasks.script_of(node.id) if node.task_view else None
        return shown | {"helpProblems": help_problems, "settingsText": written, "script": script}

    return read_maps(layout, read)


def describe_node(maps: SkillMaps, node_id: str, language: str) -> dict[str, Any]:
    """The document of `skill show`. A release that is missing shows in `releaseProblem`."""
    node = maps.require(node_id)
    return _describe(maps, node, read_whole_help(maps, node, language))


def _describe(maps: SkillMaps, node: Node, help_text: str | None) -> dict[str, Any]:
    from swaw_async.api.tasks import schema_of_params
    from swaw_async.home.skills.sources import describe_source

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
        "help": help_text,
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
