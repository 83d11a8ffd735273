"""Edges from verbs, inputs and clean-ups."""

from collections.abc import Iterator

from swaw_async.home.maps.reader import Node
from swaw_async.planner.edges.endpoints import Endpoints
from swaw_async.planner.edges.graph import EdgeLabel, PlanGraph
from swaw_async.planner.participants import Declared, Participants
from swaw_async.planner.plan import ALWAYS_SOFT
from swaw_async.planner.references import Reference
from swaw_async.protocol.each.ids import READING
from swaw_async.protocol.verbs import EXCLUSION_CODES

_TARGET_FIRST = frozenset(("requires", "inputs", "enhances"))


def _label(reference: Reference) -> EdgeLabel:
    if reference.key == "inputs":
        return EdgeLabel("requires", True, reference, is_input=True)
    return EdgeLabel(reference.key, reference.key not in ALWAYS_SOFT, reference)


class ExplicitEdges:
    def __init__(self, participants: Participants, endpoints: Endpoints, graph: PlanGraph) -> None:
        self._participants = participants
        self._endpoints = endpoints
        self._graph = graph
        self._validations: list[Declared] = []
        # For each clean-up, the nodes that name it, and where.
        self.owners: dict[str, dict[str, Reference]] = {}

    def add_verbs(self) -> None:
        callables = self._participants.callables
        for reference, target in self._participants.declared:
            source = reference.source
            is_direct = source is not target and source.id in callables and target.id in callables
            if reference.key == "requires" and is_direct:  # Nearly every edge of a large map is.
                self._graph.add(target.id, source.id, EdgeLabel("requires", True, reference))
            elif reference.key == "each":
                self._add_reading(reference, target)
            elif reference.key not in EXCLUSION_CODES:
                self._add_verb(reference, target)

    def _add_reading(self, reference: Reference, target: Node) -> None:
        """Puts the join at which items are read between their maker and all that they are for."""
        owner, participants = reference.source, self._participants
        members = [owner.id] if owner.id in participants.callables else []
        members += participants.beneath(owner.id)
        makers = self._endpoints.members(target, as_target=True)
        if both := [one for one in members if one in makers]:
            self._report_self_dependency(reference, target, both)
        elif members:
            label, reading = EdgeLabel("requires", True, reference), owner.id + READING
            self._graph.joins.add(reading)
            if makers:
                made = self._endpoints.vertex(target, label.kind, as_target=True, later=False)
                self._graph.add(made, reading, label)
            for member in members:
                self._graph.add(reading, member, label)

    def _add_verb(self, reference: Reference, target: Node) -> None:
        source, label = reference.source, _label(reference)
        sources = self._endpoints.members(source, as_target=False)
        targets = self._endpoints.members(target, as_target=True)
        fewer, more = sorted((targets, sources), key=len)
        if not fewer:
            return
        if both := [one for one in fewer if one in more]:
            self._report_self_dependency(reference, target, both)
        elif reference.key == "cleanup":
            self.owners.setdefault(target.id, {})[source.id] = reference
        else:
            target_first = reference.key in _TARGET_FIRST
            near = self._endpoints.vertex(source, label.kind, as_target=False, later=target_first)
            far = self._endpoints.vertex(target, label.kind, as_target=True, later=not target_first)
            before, after = (far, near) if target_first else (near, far)
            self._graph.add(before, after, label)
            if reference.key == "validates-with":
                self._validations.append((reference, target))

    def _report_self_dependency(self, reference: Reference, target: Node, both: list[str]) -> None:
        if running := [one for one in both if one not in self._participants.skipped]:
            category = next((n.id for n in (reference.source, target) if not n.callable), None)
            through = f", as it is in the category {category}" if category else ""
            message = f"makes {running[0]} wait for itself{through}; remove or narrow the reference"
            problem = reference.problem("self-dependency", message, running[0])
            self._participants.maps.problems.append(problem)

    def add_gates(self) -> None:
        """Makes the dependents of a validated node wait for its validators too."""
        # All are worked out before any is added, so that no gate can exempt a node from another.
        gates = list(self._gates()) if self._validations else []
        for (reference, target), dependents in gates:
            gate = self._endpoints.vertex(target, reference.key, as_target=True, later=False)
            for dependent in dependents:
                self._graph.add(gate, dependent, _label(reference))

    def _gates(self) -> Iterator[tuple[Declared, list[str]]]:
        """Each `validates-with` that holds nodes back, and those nodes."""
        validations_of: dict[str, list[Declared]] = {}
        for reference, target in self._validations:
            for one in self._endpoints.members(reference.source, as_target=False):
                validations_of.setdefault(one, []).append((reference, target))
        groups: dict[tuple[Declared, ...], list[str]] = {}
        for one, found in sorted(validations_of.items()):
            groups.setdefault(tuple(found), []).append(one)
        gateable = self._gateable_joins()
        predecessors = self._graph.predecessors()
        for validations, validated in groups.items():
            # The validators and their prerequisites could never wait for the validators.
            pending: list[str] = []
            for _, target in validations:
                pending += self._endpoints.members(target, as_target=True)
            # What precedes a lone validated node is none of its dependents.
            exempt = set(validated if len(validated) == 1 else ())
            while pending:
                if (one := pending.pop()) not in exempt:
                    exempt.add(one)
                    pending += predecessors[one]
            if dependents := self._dependents(validated, exempt, gateable):
                yield from ((declared, dependents) for declared in validations)

    def _gateable_joins(self) -> set[str]:
        """The joins at which one validator edge can stand in for an edge to each successor.

        Those are the joins that have no soft edge and no validator edge leaving them.
        """
        validators = {target.id for _, target in self._validations}
        leaving = self._graph.leaving
        joins = [j for j in self._graph.joins if j.removesuffix("/.included") not in validators]
        return {join for join in joins if all(label.hard for label in leaving[join].values())}

    def _dependents(self, validated: list[str], exempt: set[str], gateable: set[str]) -> list[str]:
        seen, pending = set(validated), list(validated)
        found: list[str] = []
        while pending:
            for after, label in self._graph.leaving[pending.pop()].items():
                if label.hard and after not in seen and after not in self.owners:
                    seen.add(after)
                    takes_gate = after in gateable or after not in self._graph.joins
                    if takes_gate and after not in exempt:
                        found.append(after)
                    else:
                        pending.append(after)
        return found

    def add_cleanups(self) -> None:
        """Puts each clean-up after its owners and their users, however those end."""
        for cleanup, owners in self.owners.items():
            for owner, reference in owners.items():
                for user in self._owner_and_users(owner, cleanup) - {cleanup}:
                    self._graph.add(user, cleanup, _label(reference))
        if self.owners:
            self._graph.soften_into(set(self.owners))

    def _owner_and_users(self, owner: str, cleanup: str) -> set[str]:
        seen, pending = {owner}, [owner]
        while pending:
            for after, label in self._graph.leaving[pending.pop()].items():
                if label.is_use and after not in seen:
                    seen.add(after)
                    # Whoever requires a category that holds the clean-up comes after the clean-up.
                    if after in self._graph.joins and after not in self._graph.leaving[cleanup]:
                        pending.append(after)
        return seen - self._graph.joins
