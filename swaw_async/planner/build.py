"""Makes the plan, or refuses with every problem found."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn

from swaw_async.home.layout import Layout
from swaw_async.home.maps.batch_record import batch_warnings, batches_above
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.sources.originals import stale_source_warning
from swaw_async.home.parsing import using_verdicts
from swaw_async.home.tasks.access import read_maps
from swaw_async.planner.callables import Callables
from swaw_async.planner.each.picks import Picks, require_one_instance, without_instances
from swaw_async.planner.edges.endpoints import Endpoints
from swaw_async.planner.edges.explicit import ExplicitEdges
from swaw_async.planner.edges.graph import PlanGraph
from swaw_async.planner.edges.steps import StepEdges
from swaw_async.planner.edges.structure import structural_edges
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.naming import known_id, with_ids
from swaw_async.planner.outline import Outline, Step
from swaw_async.planner.outline_cache import OutlineCache
from swaw_async.planner.params.substitution import Substitution
from swaw_async.planner.params.values import ParamValues
from swaw_async.planner.participants import PULLING, Participants
from swaw_async.planner.plan import Edge, Plan, PlanNode, PlanRequest
from swaw_async.planner.questions import confirmations, questions
from swaw_async.planner.references import Reference, declarers_of, follow, references_of
from swaw_async.planner.services import probe_of
from swaw_async.planner.unordered_sources import unordered_sources
from swaw_async.planner.upstream import collected_upstream
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.names import CORE, Target, is_within
from swaw_async.protocol.settings import EMPTY
from swaw_async.protocol.spreading import spread_skips
from swaw_async.protocol.wording import some_of
from swaw_async.system.collector import collector_paused
from swaw_async.system.lifetime import serves_one_call

_outlines = OutlineCache()


@collector_paused()
def read_and_plan(layout: Layout, request: PlanRequest) -> Plan:
    """Plans from the maps as they are now. A subtree that has not changed is not read again."""
    is_single_node = request.target.method == "node"
    if is_single_node and serves_one_call():
        with using_verdicts(layout):
            return read_maps(layout, lambda maps: make_plan(maps, request))
    if is_single_node or serves_one_call():
        return read_maps(layout, lambda maps: make_plan(maps, request))
    return read_maps(layout, lambda maps: _plan_from_an_outline(maps, request), with_stamps=True)


def _plan_from_an_outline(maps: SkillMaps, request: PlanRequest) -> Plan:
    planner = Planner(maps, request)
    if outline := _outlines.find(maps.layout, planner.request):
        maps.problems += outline.warnings
    else:
        outline = planner.outline_target()
        is_sound = not any(problem.severity == "error" for problem in maps.problems)
        if is_sound and maps.stamps is not None and not planner.participants.depends_on_values:
            _outlines.keep(maps.layout, planner.request, outline, maps.stamps)
    return planner.complete(outline)


@collector_paused()  # Planning makes many objects and no garbage, so collecting only costs time.
def make_plan(maps: SkillMaps, request: PlanRequest) -> Plan:
    planner = Planner(maps, request)
    return planner.complete(planner.outline_target())


class Planner:
    """Makes a plan in two steps: its outline from the maps, and then all that lies outside them.

    What it makes is sound only if no error joins `maps.problems`.
    """

    def __init__(
        self,
        maps: SkillMaps,
        request: PlanRequest,
        *,
        unconditional: bool = False,
        is_check: bool = False,
    ) -> None:
        if any("\0" in argument for argument in request.arguments):
            message = "an argument holds a NUL, which no program can receive; remove it"
            raise refuse("usage", message)
        self._maps, self._is_check = maps, is_check
        self._call = with_ids(maps, request) if request.names else request
        # The call as far as the outline goes by it.
        self.request = request = without_instances(self._call)
        self.inheritance = Inheritance(maps)
        self._params = ParamValues(maps, request)
        self.participants = Participants(
            maps, request, self.inheritance, self._params, unconditional
        )
        self.callables = Callables(maps, request, self._params, is_check=is_check)
        self.contracts = self.callables.contracts

    def link(self, roots: Iterable[Node]) -> tuple[Endpoints, ExplicitEdges, PlanGraph, list[str]]:
        """Gathers the participants, joins them with edges, and puts them in order."""
        self.participants.gather(roots)
        mode = self.request.target.method
        structure = list(structural_edges(self.participants, mode))
        graph = PlanGraph(self.participants.callables)
        endpoints = Endpoints(self.participants, graph)
        explicit = ExplicitEdges(self.participants, endpoints, graph)
        explicit.add_verbs()
        for edge in structure:
            graph.add(*edge)
        explicit.add_gates()
        explicit.add_cleanups()
        groups = self.participants.groups(with_selected=mode != "tree.no-structure")
        if self._is_check:
            # Two groups may order the same nodes differently, so each is checked alone.
            groups = []
        StepEdges(self.participants, endpoints, graph).add(groups)
        if groups and explicit.owners:
            graph.soften_into(set(explicit.owners))
        order = graph.ordered()
        if order is None:
            self._maps.problems += graph.cycles(mode)
            order = sorted(graph.leaving)
        return endpoints, explicit, graph, order

    def outline_target(self) -> Outline:
        called = self._call.target.node
        if "@" in called and (found := known_id(self._maps, called)) not in (None, called):
            step = f"run it with `swaw run {called}`, or write its id, {found}"
            raise refuse("unknown-node", f"there is no node {called}; {step}", called)
        target = self._maps.require(self.request.target.node)
        if self.request.target.method == "node":
            return self._outline_alone(target)
        named = [self._maps.require(one) for one in self.request.names]
        outline = self.outline_tree(named or [target])
        if not any(node.callable for node in self.participants.selected.values()):
            self._refuse_empty(target)
        for node in named:
            if not (node.callable or self.participants.members(node)):
                self._refuse_empty(node)
        return outline

    def _refuse_empty(self, node: Node) -> NoReturn:
        self._maps.raise_problems()
        if node.task_view:
            message = f"{node.id} runs nothing; give the task run, requires or steps"
            raise Refusal(node.problem("empty-selection", message))
        step = f"add one with `swaw skill add {node.id}/NAME`"
        if not is_within(node.id, CORE):
            step = f"name skills of {CORE} with `includes` in its flow.toml"
        raise refuse("empty-selection", f"{node.id} holds no callable; {step}", node.id)

    def outline_tree(self, roots: Iterable[Node], *, as_one_run: bool = True) -> Outline:
        endpoints, explicit, graph, order = self.link(roots)
        edges = graph.edges_in(order)
        hard_edges = ((edge.before, edge.after) for edge in edges if edge.hard)
        skipped = spread_skips(self.participants.skipped, hard_edges)
        if as_one_run:
            self._maps.problems += endpoints.exclusion_problems(skipped)
        waiting = set().union(*graph.leaving.values())
        steps = []
        owners_of = self.inheritance.each_owners
        for node_id in order:
            is_selected = node_id.partition("/.")[0] in self.participants.selected
            role = "selected" if is_selected else "required"
            node = self.participants.callables.get(node_id)
            if node is None:
                within = owners_of(self._maps.require(node_id.partition("/.")[0]))
                steps.append(Step(node_id, role, owners=within))
                continue
            owners = explicit.owners.get(node_id)
            has_inputs = node.flow.contract.inputs and node_id not in skipped
            step = Step(
                node_id,
                role,
                node,
                self.inheritance.settings(node),
                gathers=self._gathers(node, endpoints) if has_inputs else EMPTY,
                skipped=skipped.get(node_id),
                cleans=tuple(sorted(owners)) if owners else (),
                needs_release=node_id not in self.participants.skipped,
                has_prerequisites=node_id in waiting,
                suppliers=tuple(sorted(graph.suppliers.get(node_id, ()))) if has_inputs else (),
                probe=None if node_id in skipped else self._probe(node),
                owners=owners_of(node),
            )
            steps.append(step)
        return self._outline(steps, edges)

    def _outline_alone(self, node: Node) -> Outline:
        if not node.callable:
            self._maps.raise_problems()
            advice = f"run {node.id}/.tree, or list it with {node.id}/.help"
            message = f"{node.id} is a category, with no skill.toml; {advice}"
            raise refuse("not-callable", message, node.id)
        if self.request.skip:
            raise refuse("usage", f"--skip needs a subtree; run {node.id}/.tree")
        settings = self.inheritance.settings(node)
        if unmet := self.participants.unmet_condition(node):
            message = f"{node.id} runs only when {unmet}; meet that, or change its `when`"
            raise refuse("condition", message, node.id)
        gathers = self._gathers(node, None)
        step = Step(node.id, "selected", node, settings, gathers, probe=self._probe(node))
        step = step._replace(owners=self.inheritance.each_owners(node))
        if node.flow.contract.cache is not None:
            paths = collected_upstream(self._maps, node, self._with_values)
            step = step._replace(collected_upstream=paths)
        self._mention_requirements(node)
        return self._outline([step], [])

    def _probe(self, service: Node) -> Step | None:
        if service.flow.contract.ready is None or not (node := probe_of(self._maps, service)):
            return None
        owners = self.inheritance.each_owners(node)
        if not set(owners) <= set(self.inheritance.each_owners(service)):
            message = f"ready.node names {node.id}, which has many instances; name a single node"
            self._maps.problems.append(service.problem("invalid-service", message, "ready"))
            return None
        return Step(node.id, "required", node, self.inheritance.settings(node), owners=owners)

    def _with_values(self, node: Node) -> Node:
        """A node outside the call, with the values that it would have in a Run."""
        settings = self.inheritance.settings(node)
        values = self._params.of(node, settings, will_run=False)
        return Substitution(self._maps, node, settings.params, values).node()

    def _outline(self, steps: list[Step], edges: list[Edge]) -> Outline:
        participants, environment = self.participants, self.request.caller.environment
        asking = confirmations(participants, steps)
        return Outline(
            steps=tuple(steps),
            edges=tuple(edges),
            warnings=tuple(self._maps.problems),
            empty_categories=tuple(participants.empty_categories),
            batches=batches_above((participants.selected | participants.callables).values()),
            variables={name: environment.get(name) for name in participants.variables},
            confirmations=asking,
            has_each=any(step.owners for step in steps),
        )

    def _mention_requirements(self, node: Node) -> None:
        declared = (one for declarer in declarers_of(node) for one in references_of(declarer))
        wanted = [one for one in declared if one.key in PULLING]
        inputs = [one for one in wanted if one.key == "inputs"]
        if inputs and self.request.from_run is None:
            step = f"run {node.id}/.tree, or put --from-run RUN before the target"
            self._maps.problems.append(inputs[0].problem("needs-inputs", f"needs a Run; {step}"))
            return
        named = dict.fromkeys(one.target_id or "" for one in wanted if one.key != "inputs")
        if names := [one for one in named if "/" in one and self._maps.exists(one)]:
            message = f"{node.id} runs alone; {node.id}/.tree would also run {some_of(names, 3)}"
            self._maps.problems.append(Problem("runs-alone", message, (node.id,), severity="note"))

    def complete(self, outline: Outline) -> Plan:
        plan = Plan(self._call, self.complete_nodes(outline), outline.edges)
        of_items: set[str] = set()
        if outline.has_each or self._call is not self.request:
            self._maps.raise_problems()
            plan, of_items = self.with_instances(plan)
            self._maps.raise_problems()
            if plan.mode == "node":
                require_one_instance(plan)
        self._params.check_names(of_items)
        if self._maps.task_view and len(plan.nodes) > 1:
            self._maps.problems += unordered_sources(self._maps, plan.nodes, plan.edges)
        asked = questions(self._maps, outline.confirmations, plan.nodes)
        self._maps.raise_problems()
        return replace(
            plan,
            warnings=tuple(dict.fromkeys([*self._maps.problems, *self.warnings(outline)])),
            empty_categories=outline.empty_categories,
            resources=self.contracts.resources,
            mounts=self.contracts.view.revisions,
            env_files=self._params.env_files.variables,
            questions=asked,
            map_nodes=[step.node for step in outline.steps if step.node],
        )

    def with_instances(self, planned: Plan) -> tuple[Plan, set[str]]:
        from swaw_async.planner.each.planning import with_instances  # Most calls have no `each`.

        picks = Picks(self._call, self._brought_in_by_plain_names())
        return with_instances(self._maps, self.callables, picks, planned)

    def _brought_in_by_plain_names(self) -> list[str]:
        """Where a call names instances and other nodes: the callables that those others bring."""
        plain = tuple(one for one in self._call.names if "@" not in one)
        if len(plain) == len(self._call.names) or not plain:
            return []
        request = replace(self.request, target=Target(plain[0], "tree"), names=plain)
        others = Planner(self._maps, request).participants
        others.gather(map(self._maps.require, plain))
        return list(others.callables)

    def complete_nodes(self, outline: Outline) -> tuple[PlanNode, ...]:
        probes = [step.probe for step in outline.steps if step.probe]
        everyone = (step.settings for step in (*outline.steps, *probes))
        self._params.note_participants(everyone, has_items=outline.has_each)
        return tuple(map(self.callables.complete, outline.steps))

    def _gathers(self, node: Node, endpoints: Endpoints | None) -> dict[str, tuple[str, ...]]:
        """Checks the node's inputs, and lists the producers of those that come from a category."""
        gathers: dict[str, tuple[str, ...]] = {}
        for name, source in node.flow.contract.inputs.items():
            if source.producer is None or source.output is None:
                continue
            reference = Reference(node, "inputs", source.producer)
            producer = follow(self._maps, reference)
            if producer and producer.callable:
                self.contracts.producers(reference, source.output, [producer])
                owners = self.inheritance.each_owners(producer)
                if owners and not is_within(node.id, owners[-1].id):
                    gathers[name] = (producer.id,)
            elif producer:
                members = self.participants.members(producer)
                found = self.contracts.producers(reference, source.output, members)
                if endpoints:
                    bound = set(endpoints.awaited(producer, as_target=True))
                else:
                    bound = {one.id for one in members if not self.participants.is_ruled_out(one)}
                gathers[name] = tuple(one for one in found if one in bound)
        return gathers

    def warnings(self, outline: Outline) -> list[Problem]:
        modules = self.callables.resolver.modules.items()
        found = (stale_source_warning(self._maps.layout, *pair) for pair in modules)
        batches = batch_warnings(self._maps, self.contracts.view, outline.batches)
        return [warning for warning in found if warning] + batches
