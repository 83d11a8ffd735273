"""`swaw check`: every problem in a subtree, or in all the maps."""

from dataclasses import replace
from typing import NamedTuple

from swaw_async.graph.checks.checker import check_graph
from swaw_async.graph.checks.edges import TypedEdge
from swaw_async.home.layout import Layout
from swaw_async.home.maps.help import read_whole_help
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.tasks.access import read_maps
from swaw_async.home.tasks.source import task_file_path
from swaw_async.planner.build import Planner
from swaw_async.planner.check.compositions import ExclusionFinder
from swaw_async.planner.check.ignored import ignored_by_git
from swaw_async.planner.check.source_order import unordered_in_calls
from swaw_async.planner.plan import Plan, PlanRequest
from swaw_async.planner.questions import questions
from swaw_async.planner.references import follow, references_of
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.names import Target
from swaw_async.protocol.platforms import PLATFORM
from swaw_async.protocol.verbs import EXCLUSION_CODES, VERBS

# `extends` brings a skill's settings, not the skill, so it is part of no composition here.
_COMPOSING = ("requires", "includes")
_FAULTS_OF_EDGES = ("cycle", "self-dependency", "not-callable")


class CheckReport(NamedTuple):
    nodes: int
    edges: int
    findings: list[Problem]


def check_maps(layout: Layout, caller: Caller, node_id: str | None, kinds: str) -> CheckReport:
    try:
        return read_maps(layout, lambda maps: _check(maps, caller, node_id, kinds))
    except Refusal as refusal:
        if refusal.problems[0].file != task_file_path(layout):
            raise
        return CheckReport(0, 0, list(refusal.problems))


def _check(maps: SkillMaps, caller: Caller, node_id: str | None, kinds: str) -> CheckReport:
    found = [maps.require(node_id)] if node_id else map(maps.find, maps.map_ids())
    roots = [root for root in found if root]
    nodes = [node for root in roots for node in maps.walk(root)]

    def faults_of_edges(mode: str) -> list[Problem]:
        """The faults with every `when` taken as true, as it may be for another caller."""
        maps.problems = []
        request = PlanRequest(Target(node_id or "", mode), caller)
        Planner(maps, request, unconditional=True, is_check=True).link(roots)
        return [one for one in maps.problems if one.code in _FAULTS_OF_EDGES]

    planner = Planner(maps, PlanRequest(Target(node_id or "", "tree"), caller), is_check=True)
    outline = planner.outline_tree(roots, as_one_run=False)
    completed = planner.complete_nodes(outline)
    questions(maps, outline.confirmations, completed)
    if outline.has_each and not any(one.severity == "error" for one in maps.problems):
        planner.with_instances(Plan(planner.request, completed, outline.edges))
        # The data may well be absent where the declarations are checked.
        maps.problems = [
            replace(one, severity="warning") if one.code == "no-items" else one
            for one in maps.problems
        ]
    for node in nodes:
        read_whole_help(maps, node)
        when = planner.inheritance.settings(node).when
        # Another caller may meet a condition on variables, but not one on the platform.
        if node.id in planner.participants.skipped and when and when.allows(PLATFORM):
            planner.callables.release_of(node)
    kinds_of, edges = _typed_edges(maps, nodes)
    exclusions = ExclusionFinder(planner.participants).findings(nodes)
    findings = maps.problems + planner.warnings(outline)
    if planner.participants.skipped or planner.participants.required_roots:
        findings += _new(faults_of_edges("tree"), findings)
    for group in (node for node in nodes if node.flow.steps):
        findings += _new(_cycles_of_steps(maps, caller, group), findings)
    findings += unordered_in_calls(maps, caller, nodes, completed, outline.edges)
    forced = [one for one in faults_of_edges("tree.parent-success") if one.code == "cycle"]
    findings += [replace(one, severity="warning") for one in _new(forced, findings)]
    others = [edge for edge in edges if edge.verb not in EXCLUSION_CODES]
    checked = check_graph(kinds_of, others, kind_severity="warning" if kinds == "warn" else "error")
    findings += _new(checked, findings) + exclusions
    findings += ignored_by_git(maps.layout, caller, nodes)
    # To the checker, a node that requires itself is a cycle.
    loops = {one.nodes[0] for one in findings if one.code == "cycle" and len(one.nodes) == 1}
    loops &= {edge.source for edge in edges if edge[1:3] == ("requires", edge.source)}
    unique: dict[object, Problem] = {}
    for one in reversed(findings):
        if one.code != "self-dependency" or one.nodes[0] not in loops:
            unique[one.code, one.file, one.line, one.message.partition(";")[0]] = one
    return CheckReport(len(nodes), len(edges), list(unique.values())[::-1])


def _cycles_of_steps(maps: SkillMaps, caller: Caller, group: Node) -> list[Problem]:
    maps.problems = []
    request = PlanRequest(
        Target(group.id, "tree"), caller, names=(group.id,) if "/" in group.id else ()
    )
    Planner(maps, request, unconditional=True).link([group])
    return [one for one in maps.problems if one.code == "cycle"]


def _new(problems: list[Problem], known: list[Problem]) -> list[Problem]:
    """The problems, but for the cycles that touch a known one."""
    in_a_cycle = {node for one in known if one.code == "cycle" for node in one.nodes}
    return [one for one in problems if one.code != "cycle" or in_a_cycle.isdisjoint(one.nodes)]


def _typed_edges(
    maps: SkillMaps, nodes: list[Node]
) -> tuple[dict[str, str | None], list[TypedEdge]]:
    """The edges of the nodes, and of all that their compositions reach."""
    kinds: dict[str, str | None] = {node.id: node.flow.kind for node in nodes}
    pending, read = list(nodes), set(kinds)
    edges = []
    for node in pending:
        places = {verb: node.place(verb) for verb in node.flow.edges}
        for reference in references_of(node):
            target = follow(maps, reference)
            if target is None or reference.key not in VERBS:
                continue
            kinds[target.id] = target.flow.kind
            edges.append(TypedEdge(node.id, reference.key, target.id, *places[reference.key]))
            if reference.key in _COMPOSING and target.id not in read:
                read.add(target.id)
                pending.append(target)
    return kinds, edges
