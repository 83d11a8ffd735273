"""Makes the plan, or refuses with every problem found."""

from collections.abc import Iterable
from dataclasses import replace

from swaw_async.home.layout import Layout
from swaw_async.home.maps.batch_record import batch_warnings
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.authoring import stale_source_warning
from swaw_async.home.modules.releases import Release
from swaw_async.home.modules.resolver import Resolver
from swaw_async.planner.contracts import Contracts, with_absolute_paths
from swaw_async.planner.edges.endpoints import Endpoints
from swaw_async.planner.edges.explicit import ExplicitEdges
from swaw_async.planner.edges.graph import PlanGraph
from swaw_async.planner.edges.structure import structural_edges
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.participants import PULLING, Participants
from swaw_async.planner.plan import Edge, Plan, PlanNode, PlanRequest
from swaw_async.planner.references import Reference, declarers_of, follow, references_of
from swaw_async.planner.upstream import collected_upstream
from swaw_async.protocol.errors import Problem, Refusal, quoted, refuse
from swaw_async.protocol.names import CORE, is_within
from swaw_async.protocol.platforms import PLATFORM
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.settings import NO_CONTRACT
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.protocol.spreading import spread_skips
from swaw_async.protocol.versions import admits
from swaw_async.protocol.wording import some_of
from swaw_async.system.collector import collector_paused


@collector_paused()
def read_and_plan(layout: Layout, request: PlanRequest) -> Plan:
    """Plans from a fresh view of the maps, which is freed before any collection can walk it."""
    return make_plan(SkillMaps(layout), request)


@collector_paused()  # Planning makes many objects and no garbage, so collecting only costs time.
def make_plan(maps: SkillMaps, request: PlanRequest) -> Plan:
    if any("\0" in argument for argument in request.arguments):
        raise refuse("usage", "an argument holds a NUL, which no program can receive; remove it")
    target = maps.require(request.target.node)
    planner = Planner(maps, request)
    edges: list[Edge] = []
    if request.target.method == "node":
        nodes = [planner.plan_alone(target)]
    else:
        nodes, edges = planner.plan_tree([target])
        if not any(node.callable for node in planner.participants.selected.values()):
            maps.raise_problems()
            step = f"add one with `swaw skill add {target.id}/NAME`"
            if not is_within(target.id, CORE):
                step = f"name skills of {CORE} with `includes` in its flow.toml"
            raise refuse("empty-selection", f"{target.id} holds no callable; {step}", target.id)
    maps.raise_problems()
    warnings = tuple(dict.fromkeys([*maps.problems, *planner.warnings()]))
    empty = tuple(planner.participants.empty_categories)
    resources, mounts = planner.contracts.resources, planner.contracts.view.revisions
    return Plan(request, tuple(nodes), tuple(edges), warnings, empty, resources, mounts)


class Planner:
    """Makes a plan's nodes and edges. They are sound only if no error joins `maps.problems`."""

    def __init__(self, maps: SkillMaps, request: PlanRequest, unconditional: bool = False) -> None:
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

    def plan_tree(
        self, roots: Iterable[Node], *, as_one_run: bool = True
    ) -> tuple[list[PlanNode], list[Edge]]:
        endpoints, explicit, graph, order = self.link(roots)
        edges = graph.edges_in(order)
        hard_edges = ((edge.before, edge.after) for edge in edges if edge.hard)
        skipped = spread_skips(self.participants.skipped, hard_edges)
        if as_one_run:
            self._maps.problems += endpoints.exclusion_problems(skipped)
        waiting = set().union(*graph.leaving.values())
        nodes = []
        for node_id in order:
            is_selected = node_id.partition("/.")[0] in self.participants.selected
            role = "selected" if is_selected else "required"
            node = self.participants.callables.get(node_id)
            if node is None:
                nodes.append(PlanNode(node_id, False, role))
                continue
            planned = self._freeze(node, role, skipped.get(node_id))
            if node_id in explicit.owners:
                planned = planned._replace(cleans=tuple(sorted(explicit.owners[node_id])))
            if planned.contract is not NO_CONTRACT and not planned.skipped:
                self.contracts.check_sources(node, may_be_generated=node_id in waiting)
                suppliers = tuple(sorted(graph.suppliers.get(node_id, ())))
                gathers = self._gathers(node, endpoints)
                planned = planned._replace(gathers=gathers, suppliers=suppliers)
            nodes.append(planned)
        return nodes, edges

    def plan_alone(self, node: Node) -> PlanNode:
        if not node.callable:
            self._maps.raise_problems()
            step = f"run {node.id}/.tree, or list it with {node.id}/.help"
            message = f"{node.id} is a category, with no skill.toml; {step}"
            raise refuse("not-callable", message, node.id)
        if self._request.skip:
            raise refuse("usage", f"--skip needs a subtree; run {node.id}/.tree")
        when = self.inheritance.settings(node).when
        if when and (unmet := when.unmet(PLATFORM, self._request.caller.environment)):
            message = f"{node.id} runs only when {unmet}; meet that, or change `when` in flow.toml"
            raise refuse("condition", message, node.id)
        planned = self._freeze(node, "selected", None)
        if planned.contract is not NO_CONTRACT:
            self.contracts.check_sources(node, may_be_generated=False)
            planned = planned._replace(gathers=self._gathers(node, None))
        if planned.contract.cache is not None:
            planned = planned._replace(collected_upstream=collected_upstream(self._maps, node))
        self._mention_requirements(node)
        return planned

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

    def _freeze(self, node: Node, role: str, skipped: Reason | None) -> PlanNode:
        contract = node.flow.contract
        dynamic = self._request.arguments if role == "selected" else ()
        if contract is not NO_CONTRACT:
            contract = self.contracts.bind(node, will_run=not skipped)
            dynamic = with_absolute_paths(self._request, contract.path_args) if dynamic else ()
        release = None if node.id in self.participants.skipped else self.release_of(node)
        fixed = node.skill.arguments if node.skill else ()
        settings = self.inheritance.settings(node)
        return PlanNode(
            node.id, True, role, release, fixed, dynamic, settings, contract, node.children, skipped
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

    def warnings(self) -> list[Problem]:
        found = (stale_source_warning(self._maps.layout, one) for one in self._resolver.modules)
        nodes = (self.participants.selected | self.participants.callables).values()
        batches = batch_warnings(self._maps, self.contracts.view, nodes)
        return [warning for warning in found if warning] + batches
