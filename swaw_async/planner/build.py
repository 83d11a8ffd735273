"""Makes the plan, or refuses with every problem found."""

from collections.abc import Iterable
from dataclasses import replace

from swaw_async.home.layout import Layout
from swaw_async.home.maps.batch_record import batch_warnings, batches_above
from swaw_async.home.maps.read_stamps import ReadStamps
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.authoring import stale_source_warning
from swaw_async.home.modules.releases import Release
from swaw_async.home.modules.resolver import Resolver
from swaw_async.home.parsing import using_verdicts
from swaw_async.planner.contracts import Contracts, with_absolute_paths
from swaw_async.planner.edges.endpoints import Endpoints
from swaw_async.planner.edges.explicit import ExplicitEdges
from swaw_async.planner.edges.graph import PlanGraph
from swaw_async.planner.edges.structure import structural_edges
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.outline import Outline, Step
from swaw_async.planner.outline_cache import OutlineCache
from swaw_async.planner.participants import PULLING, Participants
from swaw_async.planner.plan import Edge, Plan, PlanNode, PlanRequest
from swaw_async.planner.references import Reference, declarers_of, follow, references_of
from swaw_async.planner.upstream import collected_upstream
from swaw_async.protocol.errors import Problem, Refusal, quoted, refuse
from swaw_async.protocol.names import CORE, is_within
from swaw_async.protocol.platforms import PLATFORM
from swaw_async.protocol.settings import EMPTY, NO_CONTRACT
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.protocol.spreading import spread_skips
from swaw_async.protocol.versions import admits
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
            return make_plan(SkillMaps(layout), request)
    if is_single_node or serves_one_call():
        return make_plan(SkillMaps(layout), request)
    stamps = ReadStamps()
    # This comes first, since it completes an interrupted change to the maps.
    maps = SkillMaps(layout, stamps)
    planner = Planner(maps, request)
    if outline := _outlines.find(layout, request):
        maps.problems += outline.warnings
    else:
        outline = planner.outline_target()
        if not any(problem.severity == "error" for problem in maps.problems):
            _outlines.keep(layout, request, outline, stamps)
    return planner.complete(outline)


@collector_paused()  # Planning makes many objects and no garbage, so collecting only costs time.
def make_plan(maps: SkillMaps, request: PlanRequest) -> Plan:
    planner = Planner(maps, request)
    return planner.complete(planner.outline_target())


class Planner:
    """Makes a plan in two steps: its outline from the maps, and then all that lies outside them.

    What it makes is sound only if no error joins `maps.problems`.
    """

    def __init__(self, maps: SkillMaps, request: PlanRequest, unconditional: bool = False) -> None:
        if any("\0" in argument for argument in request.arguments):
            message = "an argument holds a NUL, which no program can receive; remove it"
            raise refuse("usage", message)
        self._maps = maps
        self._request = request
        self.inheritance = Inheritance(maps)
        self._resolver = Resolver(maps.layout)
        self._refused_releases: set[Problem] = set()
        self.participants = Participants(maps, request, self.inheritance, unconditional)
        self.contracts = Contracts(maps)

    def link(self, roots: Iterable[Node]) -> tuple[Endpoints, ExplicitEdges, PlanGraph, list[str]]:
        """Gathers the participants, joins them with edges, and puts them in order."""
        self.participants.gather(roots)
        mode = self._request.target.method
        structure = list(structural_edges(self.participants, mode))
        graph = PlanGraph(self.participants.callables)
        endpoints = Endpoints(self.participants, graph)
        explicit = ExplicitEdges(self.participants, endpoints, graph)
        explicit.add_verbs()
        for edge in structure:
            graph.add(*edge)
        explicit.add_gates()
        explicit.add_cleanups()
        order = graph.ordered()
        if order is None:
            self._maps.problems += graph.cycles(mode)
            order = sorted(graph.leaving)
        return endpoints, explicit, graph, order

    def outline_target(self) -> Outline:
        target = self._maps.require(self._request.target.node)
        if self._request.target.method == "node":
            return self._outline_alone(target)
        outline = self.outline_tree([target])
        if not any(node.callable for node in self.participants.selected.values()):
            self._maps.raise_problems()
            step = f"add one with `swaw skill add {target.id}/NAME`"
            if not is_within(target.id, CORE):
                step = f"name skills of {CORE} with `includes` in its flow.toml"
            raise refuse("empty-selection", f"{target.id} holds no callable; {step}", target.id)
        return outline

    def outline_tree(self, roots: Iterable[Node], *, as_one_run: bool = True) -> Outline:
        endpoints, explicit, graph, order = self.link(roots)
        edges = graph.edges_in(order)
        hard_edges = ((edge.before, edge.after) for edge in edges if edge.hard)
        skipped = spread_skips(self.participants.skipped, hard_edges)
        if as_one_run:
            self._maps.problems += endpoints.exclusion_problems(skipped)
        waiting = set().union(*graph.leaving.values())
        steps = []
        for node_id in order:
            is_selected = node_id.partition("/.")[0] in self.participants.selected
            role = "selected" if is_selected else "required"
            node = self.participants.callables.get(node_id)
            if node is None:
                steps.append(Step(node_id, role))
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
            )
            steps.append(step)
        return self._outline(steps, edges)

    def _outline_alone(self, node: Node) -> Outline:
        if not node.callable:
            self._maps.raise_problems()
            advice = f"run {node.id}/.tree, or list it with {node.id}/.help"
            message = f"{node.id} is a category, with no skill.toml; {advice}"
            raise refuse("not-callable", message, node.id)
        if self._request.skip:
            raise refuse("usage", f"--skip needs a subtree; run {node.id}/.tree")
        settings = self.inheritance.settings(node)
        when = settings.when
        if when and (unmet := when.unmet(PLATFORM, self._request.caller.environment)):
            message = f"{node.id} runs only when {unmet}; meet that, or change `when` in flow.toml"
            raise refuse("condition", message, node.id)
        step = Step(node.id, "selected", node, settings, self._gathers(node, None))
        if node.flow.contract.cache is not None:
            step = step._replace(collected_upstream=collected_upstream(self._maps, node))
        self._mention_requirements(node)
        return self._outline([step], [])

    def _outline(self, steps: list[Step], edges: list[Edge]) -> Outline:
        participants, environment = self.participants, self._request.caller.environment
        return Outline(
            steps=tuple(steps),
            edges=tuple(edges),
            warnings=tuple(self._maps.problems),
            empty_categories=tuple(participants.empty_categories),
            batches=batches_above((participants.selected | participants.callables).values()),
            variables={name: environment.get(name) for name in participants.variables},
        )

    def _mention_requirements(self, node: Node) -> None:
        declared = (one for declarer in declarers_of(node) for one in references_of(declarer))
        wanted = [one for one in declared if one.key in PULLING]
        inputs = [one for one in wanted if one.key == "inputs"]
        if inputs and self._request.from_run is None:
            step = f"run {node.id}/.tree, or put --from-run RUN before the target"
            self._maps.problems.append(inputs[0].problem("needs-inputs", f"needs a Run; {step}"))
            return
        named = dict.fromkeys(one.target_id or "" for one in wanted if one.key != "inputs")
        if names := [one for one in named if "/" in one and self._maps.exists(one)]:
            message = f"{node.id} runs alone; {node.id}/.tree would also run {some_of(names, 3)}"
            self._maps.problems.append(Problem("runs-alone", message, (node.id,), severity="note"))

    def complete(self, outline: Outline) -> Plan:
        nodes = self.complete_nodes(outline)
        self._maps.raise_problems()
        warnings = tuple(dict.fromkeys([*self._maps.problems, *self.warnings(outline)]))
        empty = outline.empty_categories
        resources, mounts = self.contracts.resources, self.contracts.view.revisions
        return Plan(self._request, nodes, outline.edges, warnings, empty, resources, mounts)

    def complete_nodes(self, outline: Outline) -> tuple[PlanNode, ...]:
        return tuple(map(self._complete_node, outline.steps))

    def _complete_node(self, step: Step) -> PlanNode:
        """Adds the call's arguments and today's release, and checks the files that it names."""
        node = step.node
        if node is None:
            return PlanNode(step.id, False, step.role)
        contract = node.flow.contract
        dynamic = self._request.arguments if step.role == "selected" else ()
        if contract is not NO_CONTRACT:
            contract = self.contracts.bind(node, will_run=not step.skipped)
            dynamic = with_absolute_paths(self._request, contract.path_args) if dynamic else ()
        release = self.release_of(node) if step.needs_release else None
        if contract is not NO_CONTRACT and not step.skipped:
            self.contracts.check_sources(node, may_be_generated=step.has_prerequisites)
        return PlanNode(
            step.id,
            True,
            step.role,
            release,
            node.skill.arguments if node.skill else (),
            dynamic,
            step.settings,
            contract,
            node.children,
            step.skipped,
            step.cleans,
            step.gathers,
            step.suppliers,
            step.collected_upstream,
        )

    def release_of(self, node: Node) -> Release | None:
        skill = node.skill
        if skill is None:
            return None
        try:
            if pinned := self._request.pins.get(node.id):
                if not admits(skill.version, pinned):
                    message = f"version = {quoted(skill.version)} no longer admits {pinned}"
                    raise refuse("replay-mismatch", f"{message}; restore it, or start a new Run")
                skill = skill._replace(version=pinned)
            return self._resolver.resolve(skill)
        except Refusal as refusal:
            for problem in refusal.problems:
                # A damaged release has a place of its own, and is reported once for all its skills.
                if problem.file is None or problem not in self._refused_releases:
                    self._refused_releases.add(problem)
                    file = problem.file or node.file(SKILL_FILE)
                    self._maps.problems.append(replace(problem, file=file, nodes=(node.id,)))
            return None

    def _gathers(self, node: Node, endpoints: Endpoints | None) -> dict[str, tuple[str, ...]]:
        """Checks the node's inputs, and lists the producers of those that come from a category."""
        gathers = {}
        for name, source in node.flow.contract.inputs.items():
            if source.producer is None or source.output is None:
                continue
            reference = Reference(node, "inputs", source.producer)
            producer = follow(self._maps, reference)
            if producer and producer.callable:
                self.contracts.producers(reference, source.output, [producer])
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
        found = (stale_source_warning(self._maps.layout, one) for one in self._resolver.modules)
        batches = batch_warnings(self._maps, self.contracts.view, outline.batches)
        return [warning for warning in found if warning] + batches
