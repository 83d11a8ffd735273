"""Edges from verbs, inputs and clean-ups."""

from collections.abc import Iterator

from swaw_async.planner.edges.endpoints import Ends
from swaw_async.planner.edges.graph import Link, LinkGraph
from swaw_async.planner.participants import Declared, Participants
from swaw_async.planner.references import Reference
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.verbs import EXCLUSION_CODES

_TARGET_FIRST = frozenset(("requires", "inputs", "enhances"))


class ExplicitEdges:
    def __init__(
        self, who: Participants, ends: Ends, links: LinkGraph, problems: list[Problem]
    ) -> None:
        self._who = who
        self._ends = ends
        self._links = links
        self._problems = problems
        self._validations: list[Declared] = []
        # For each clean-up, the nodes that name it, and where.
        self.owners: dict[str, dict[str, Reference]] = {}

    def add_verbs(self) -> None:
        callables, add = self._who.callables, self._links.add
        for declared in self._who.declared:
            reference, target = declared
            key, source = reference.key, reference.source
            is_direct = source is not target and source.id in callables and target.id in callables
            if key == "requires" and is_direct:  # Nearly every edge of a large map.
                add(target.id, source.id, Link(key, True, reference))
            elif key not in EXCLUSION_CODES:
                self._add_verb(declared)

    def _add_verb(self, declared: Declared) -> None:
        reference, target = declared
        source, key = reference.source, reference.key
        sources = self._ends.members(source, as_target=False)
        targets = self._ends.members(target, as_target=True)
        fewer, more = (sources, targets) if len(sources) < len(targets) else (targets, sources)
        if not fewer:
            return
        if both := [one for one in fewer if one in more]:
            self._report_self_dependency(declared, both)
        elif key == "cleanup":
            self.owners.setdefault(target.id, {})[source.id] = reference
        else:
            kind = "requires" if key == "inputs" else key
            source_is_later = key in _TARGET_FIRST
            near = self._ends.vertex(source, kind, as_target=False, later=source_is_later)
            far = self._ends.vertex(target, kind, as_target=True, later=not source_is_later)
            before, after = (far, near) if source_is_later else (near, far)
            self._links.add(before, after, Link(kind, key != "enhances", reference))
            if key == "validates-with":
                self._validations.append(declared)

    def _report_self_dependency(self, declared: Declared, both: list[str]) -> None:
        reference, target = declared
        if running := [one for one in both if one not in self._who.skipped]:
            category = next((n.id for n in (reference.source, target) if not n.callable), None)
            through = f", as it is in the category {category}" if category else ""
            message = f"makes {running[0]} wait for itself{through}; remove or narrow the reference"
            self._problems.append(reference.problem("self-dependency", message, running[0]))

    def add_gates(self) -> None:
        """A validated node's dependents also wait for its validators."""
        validators_of: dict[str, list[Declared]] = {}
        for declared in self._validations:
            reference, _ = declared
            for one in self._ends.members(reference.source, as_target=False):
                validators_of.setdefault(one, []).append(declared)
        groups: dict[tuple[Declared, ...], list[str]] = {}
        for one, found in sorted(validators_of.items()):
            groups.setdefault(tuple(found), []).append(one)
        # All is worked out before any gate is added, so no gate can exempt a node from another.
        gateable, gates = self._gateable_joins() if groups else set(), []
        for validations, validated in groups.items():
            validators = {
                v for _, target in validations for v in self._ends.members(target, as_target=True)
            }
            exempt = self._upstream(validators, validated)
            gates.append((validations, self._dependents(validated, exempt, gateable)))
        for validations, dependents in gates:
            for reference, target in validations if dependents else ():
                link = Link("validates-with", True, reference)
                gate = self._ends.vertex(target, link.kind, as_target=True, later=False)
                for dependent in dependents:
                    self._links.add(gate, dependent, link)

    def _gateable_joins(self) -> set[str]:
        """Joins that may take a gate for all behind them: no soft edge or gate leaves these."""
        validators = {target.id for _, target in self._validations}
        return {
            join
            for join in self._links.joins
            if join.removesuffix("/.included") not in validators
            and all(link.hard for _, link in self._links.out_of(join))
        }

    def _upstream(self, validators: set[str], validated: list[str]) -> set[str]:
        """The validators and their prerequisites, which could never wait for them."""
        found, pending = set(validators), list(validators)
        if len(validated) == 1:
            found.update(validated)  # What precedes it is none of its dependents.
        while pending:
            for before in self._links.graph.pred[pending.pop()]:
                if before not in found:
                    found.add(before)
                    pending.append(before)
        return found

    def _dependents(self, validated: list[str], exempt: set[str], gateable: set[str]) -> list[str]:
        seen, pending = set(validated), list(validated)
        found: list[str] = []
        while pending:
            for after, link in self._links.out_of(pending.pop()):
                if link.hard and after not in seen and after not in self.owners:
                    seen.add(after)
                    takes_gate = after in gateable or after not in self._links.joins
                    (found if takes_gate and after not in exempt else pending).append(after)
        return found

    def add_cleanups(self) -> None:
        for cleanup, owners in self.owners.items():
            for owner, reference in owners.items():
                link = Link("cleanup", False, reference)
                for user in (owner, *self._users_of(owner, cleanup)):
                    if user != cleanup:
                        self._links.add(user, cleanup, link)
        for cleanup in self.owners:
            self._links.soften_into(cleanup)

    def _users_of(self, owner: str, cleanup: str) -> Iterator[str]:
        seen, pending = {owner}, [owner]
        while pending:
            for after, link in self._links.out_of(pending.pop()):
                if after in seen or not link.is_use:
                    continue
                seen.add(after)
                if after not in self._links.joins:
                    yield after
                # Whoever requires a category that holds the clean-up comes after the clean-up.
                elif not self._links.graph.has_edge(cleanup, after):
                    pending.append(after)
