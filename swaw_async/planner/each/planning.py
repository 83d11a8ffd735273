"""The part of planning that `each` adds, once every node of the outline has been completed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.callables import Callables
from swaw_async.planner.each import checks
from swaw_async.planner.each.expansion import Expander, GrowingPlan
from swaw_async.planner.each.file_pattern import may_lie_in
from swaw_async.planner.each.picks import Picks
from swaw_async.planner.params.item_names import ItemNames
from swaw_async.planner.plan import Edge, Plan, PlanNode
from swaw_async.protocol.each.ids import READING, template_id
from swaw_async.protocol.errors import Problem, did_you_mean, quoted
from swaw_async.protocol.names import ancestors, is_within, resolve_reference
from swaw_async.protocol.spreading import spread_skips
from swaw_async.protocol.tasks.task_file import task_name
from swaw_async.protocol.wording import some_of


def with_instances(
    maps: SkillMaps, callables: Callables, picks: Picks, planned: Plan
) -> tuple[Plan, set[str]]:
    """Also gives the names by which `name=value` can pick. What is wrong joins the problems."""
    request = planned.request
    maps.problems += _unfit_templates(maps, planned.nodes)
    expander = Expander(maps.layout, callables, picks)
    nodes, edges = expander.expand(planned.nodes, planned.edges)
    place = {node.id: index for index, node in enumerate(nodes)}
    edges.sort(key=lambda edge: place[edge[0]])
    if picks.skipped:
        nodes = _with_skips_spread(nodes, edges)
    pending = [node for node in nodes if node.template and node.callable]
    if not any(problem.severity == "error" for problem in maps.problems):
        maps.problems += checks.written_during_the_run(
            maps.layout.project, nodes, expander.files_read
        )
        for node_id in picks.unmatched(expander.roots, [one.template_root for one in pending]):
            maps.problems.append(_no_instance(node_id, nodes))
    maps.problems += (
        Problem("picked-items", one, severity="note") for one in expander.notes_on_picks()
    )
    maps.problems += (*_unpaired(planned.nodes), *_never_cached(planned.nodes))
    names = set(expander.names)
    for node in pending:
        assert node.template is not None
        to_come = ItemNames(node.template.owners, node.settings.params)
        names.update(to_come.known, (name for name in request.params if name in to_come))
    sources = tuple(dict.fromkeys(expander.item_sources))
    parts = request, tuple(nodes), tuple(edges)
    plan = GrowingPlan(*parts, expander=expander) if pending else Plan(*parts)
    return replace(plan, instances=expander.instances, item_sources=sources), names


def _with_skips_spread(nodes: list[PlanNode], edges: Sequence[Edge]) -> list[PlanNode]:
    direct = {node.id: node.skipped for node in nodes if node.skipped}
    skipped = spread_skips(direct, ((edge.before, edge.after) for edge in edges if edge.hard))
    return [
        node._replace(skipped=skipped[node.id], template=None)
        if node.callable and node.id in skipped
        else node
        for node in nodes
    ]


def _no_instance(node_id: str, nodes: Sequence[PlanNode]) -> Problem:
    root = node_id.rpartition("/@")[0]
    cause = f"{node_id} is no instance of this Run: {root} has no each, or does not run"
    like = [one.id for one in nodes if one.item and template_id(one.id) == template_id(node_id)]
    step = f"write it like {like[0]}" if like else "`/.plan` lists the nodes"
    return Problem("unknown-node", f"{cause}; {step}", (node_id,))


def _loses_files_on_a_hit(maker: Node, pattern: str) -> bool:
    """Whether a cached node is to make files that none of its outputs can be or hold."""
    contract = maker.flow.contract
    outputs = (one.collect for one in contract.outputs.values() if one.collect)
    is_cached = maker.callable and contract.cache is not None
    return is_cached and not any(may_lie_in(pattern, output) for output in outputs)


def _unfit_maker(maps: SkillMaps, owner: Node) -> Iterator[Problem]:
    each = owner.flow.each
    assert each is not None
    maker = maps.find(resolve_reference(owner.id, each.source or "") or "")
    if maker is None:
        return
    if each.output is None:
        if each.files is not None and _loses_files_on_a_hit(maker, each.files):
            cause = f"each.files {quoted(each.files)} lies in no output of {maker.id}"
            step = "correct it, or add the directory to those outputs, which a cache hit restores"
            yield owner.problem("invalid-items", f"{cause}; {step}", "each", "files")
        return
    has_many = (
        one.flow.each and not is_within(owner.id, one.id)
        for one in filter(None, map(maps.find, (maker.id, *ancestors(maker.id))))
    )
    declared = maker.flow.contract.outputs
    if not maker.callable or any(has_many):
        step = "remove each.output, to read the files from the project"
        message = f"each.output needs a single node, and {maker.id} stands for several; {step}"
        yield owner.problem("missing-output", message, "each", "output")
    elif each.output not in declared:
        known = f"it has {some_of(list(declared))}" if declared else "declare it there"
        step = did_you_mean(each.output, declared, known)
        message = f"each.output {quoted(each.output)} is no output of {maker.id}; {step}"
        yield owner.problem("missing-output", message, "each", "output")


def _unfit_templates(maps: SkillMaps, nodes: Sequence[PlanNode]) -> Iterator[Problem]:
    """A Run settles who gets the terminal, and how long each service stays, before it starts."""
    for node in nodes:
        if node.template and node.id.endswith(READING):
            yield from _unfit_maker(maps, node.template.owners[-1])
        if node.template is None or node.template.node is None:
            continue
        declarer = node.template.node
        if any(one.flow.each and one.flow.each.source for one in node.template.owners):
            for key in ("ready", "interactive"):
                if getattr(node.contract, key):
                    message = f"a node within each.from cannot have {key}; move it out of the each"
                    yield declarer.problem("invalid-items", message, key)


def _never_cached(nodes: Sequence[PlanNode]) -> Iterator[Problem]:
    """In make and Snakemake, outputs alone are enough for a step to be skipped."""
    for node in nodes:
        task = node.template.node if node.template and node.is_task else None
        if task and node.contract.outputs and not {"sources", "cache"} & set(task.flow.keys):
            cause = f"every instance of {node.id} runs every time, as it has no sources"
            step = "list what it reads (sources = [] if nothing), or write cache = false"
            yield task.problem("never-cached", f"{cause}; {step}", "outputs", severity="note")


def _unpaired(nodes: Sequence[PlanNode]) -> Iterator[Problem]:
    """Two tasks with the same `each` look as if they went item by item."""
    templates = {node.id: node.template for node in nodes if node.template and node.callable}
    for node in (one for one in nodes if one.id in templates):
        own = templates[node.id]
        for producer in {one for ids in node.gathers.values() for one in ids} & templates.keys():
            theirs = templates[producer]
            if own.node and own.owners[0] is not theirs.owners[0] and own.each == theirs.each:
                cause = f"each instance of {node.id} gathers all instances of {producer}"
                group = f"one group with each, as GROUP/{task_name(producer).rpartition('/')[2]}"
                message = f"{cause}; to pair them item by item, put both beneath {group}"
                yield own.node.problem("unpaired-items", message, "inputs", severity="warning")
