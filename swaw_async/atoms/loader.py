"""Works out a composition and its load order. It asks the corpus only for atoms that it reaches."""

from collections import ChainMap, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import networkx as nx

from swaw_async.atoms.atom import CLAUSES, Atom
from swaw_async.atoms.corpus import Corpus
from swaw_async.atoms.ids import describe_ambiguity
from swaw_async.atoms.missing import MISSING_REFERENCE, with_missing_severity
from swaw_async.graph.checks.checker import find_cycles
from swaw_async.graph.checks.edges import ACYCLIC, COMPOSING, MUST_AVOID, MUST_INCLUDE, TypedEdge
from swaw_async.graph.checks.walks import describe_chain
from swaw_async.protocol.errors import Problem, Refusal, Severity, did_you_mean, quoted, refuse
from swaw_async.protocol.verbs import EXCLUSION_CODES

# Each clash costs a walk along two chains.
_EXPLAINED_CLASHES = 50
_INCLUDING = (MUST_INCLUDE, *COMPOSING)
_EXCLUDING = (MUST_AVOID, *EXCLUSION_CODES)


class Loaded(NamedTuple):
    """The atoms in load order, and all that was left out.

    That is a warning for each reference that was passed over, and a note for each enhancement.
    """

    atoms: list[Atom]
    left_out: list[Problem]


def load(
    corpus: Corpus,
    names: Sequence[str],
    *,
    enhance: bool = False,
    missing_severity: Severity = "error",
) -> Loaded:
    """The atoms named by ids or slugs with their compositions, prerequisites first."""
    composition = _Composition(corpus, missing_severity)
    composition.add([_find_atom(corpus, name) for name in names])
    skipped = composition.add_enhancements() if enhance else []
    return Loaded(list(composition.atoms.values()), [*composition.warnings, *skipped])


def _find_atom(corpus: Corpus, name: str) -> Atom:
    found = [name] if name.startswith("@") else corpus.slugs.candidates(name)
    if len(found) > 1:
        raise refuse(MISSING_REFERENCE, describe_ambiguity(name, found), name)
    if found and (atom := corpus.get(found[0])):
        return atom
    step = did_you_mean(name, corpus.ids, "`swaw atoms graph` lists the atoms")
    raise refuse(MISSING_REFERENCE, f"there is no atom {quoted(name)}; {step}", name)


class _Composition:
    def __init__(self, corpus: Corpus, missing_severity: Severity) -> None:
        self._corpus = corpus
        self._missing_severity = missing_severity
        self.atoms: dict[str, Atom] = {}
        # An atom can be met twice, as a member and as an enhancement, so these are keys.
        self.warnings: dict[Problem, None] = {}
        self._reached_by: dict[str, TypedEdge] = {}
        # For each id that must stay out, an edge that says so.
        self._barred: dict[str, TypedEdge] = {}
        # Only the contracts of the roots that are being added bind.
        self._contracts: dict[str, list[TypedEdge]] = {}

    def add(self, roots: Sequence[Atom]) -> None:
        """Adds the compositions of `roots`, or refuses and adds nothing."""
        self._contracts = {root.id: root.contract for root in roots}
        new, reached_by = self._reach(roots)
        touched = (new | {root.id: root for root in roots}).values()
        excluding = [edge for atom in touched for edge in self._leaving(atom, _EXCLUDING)]
        problems = [p for atom in new.values() for p in atom.problems if p.severity == "error"]
        unresolved = [problem for atom in touched for problem in self._unresolved(atom)]
        problems += [problem for problem in unresolved if problem.severity == "error"]
        problems += find_cycles([edge for atom in new.values() for edge in atom.edges])
        for clash in islice(self._clashes(new, excluding), _EXPLAINED_CLASHES):
            problems.append(_explain(clash, ChainMap(reached_by, self._reached_by)))
        if problems:
            raise Refusal(*problems)
        # `includes` and contracts may loop, so a second pass has the last word on what is required.
        for verbs in (_INCLUDING, ACYCLIC):
            new = self._targets_first(new, verbs)
        self.atoms |= new
        self.warnings |= dict.fromkeys(unresolved)
        self._reached_by |= reached_by
        self._barred |= {edge.target: edge for edge in excluding}

    def add_enhancements(self) -> list[Problem]:
        """Adds what the members enhance, and returns a note on each atom that had to stay out."""
        skipped = []
        for atom in self.atoms.values():
            skipped += [found for edge, found in atom.ambiguous.items() if edge.verb == "enhances"]
        edges = (edge for atom in self.atoms.values() for edge in atom.edges)
        offers = {e.target: e for e in edges if e.verb == "enhances" and e.target not in self.atoms}
        for edge in offers.values():
            try:
                self.add([self._follow(edge)])
            except Refusal as refusal:
                message = f"{edge.target} is left out: {refusal.problems[0].message}"
                skipped.append(replace(refusal.problems[0], message=message, nodes=(edge.target,)))
        return [replace(problem, severity="note") for problem in skipped]

    def _unresolved(self, atom: Atom) -> Iterator[Problem]:
        """The references that decide what is loaded or must stay out, but do not fit one atom."""
        clauses = CLAUSES if atom.id in self._contracts else ()
        deciding = (*COMPOSING, *EXCLUSION_CODES, *clauses)
        edges = self._leaving(atom, deciding)
        found = {edge: edge.missing_target() for edge in edges if not self._corpus.has(edge.target)}
        found |= {edge: one for edge, one in atom.ambiguous.items() if edge.verb in deciding}
        for edge, problem in found.items():
            if self._missing_severity != "error":
                effect = "loaded without it" if edge.verb in _INCLUDING else "nothing is kept out"
                problem = replace(problem, message=f"{problem.message} ({effect})")
            yield with_missing_severity(problem, self._missing_severity)

    def _leaving(self, atom: Atom, verbs: Sequence[str]) -> list[TypedEdge]:
        return [e for e in (*self._contracts.get(atom.id, ()), *atom.edges) if e.verb in verbs]

    def _reach(self, roots: Sequence[Atom]) -> tuple[dict[str, Atom], dict[str, TypedEdge]]:
        """The new atoms and the edge to each. It reads as it walks, which networkx cannot."""
        new = {root.id: root for root in roots if root.id not in self.atoms}
        reached_by: dict[str, TypedEdge] = {}
        queue = deque(roots)
        while queue:
            for edge in self._leaving(queue.popleft(), _INCLUDING):
                is_new = edge.target not in new and edge.target not in self.atoms
                if is_new and (atom := self._corpus.get(edge.target)):
                    new[edge.target] = atom
                    reached_by[edge.target] = edge
                    queue.append(atom)
        return new, reached_by

    def _targets_first(self, atoms: dict[str, Atom], verbs: Sequence[str]) -> dict[str, Atom]:
        """Sorts depth first, so that the present order is kept wherever the edges allow it."""
        targets = {one: [edge.target for edge in self._leaving(atoms[one], verbs)] for one in atoms}
        graph: nx.DiGraph[str] = nx.DiGraph(targets)
        return {one: atoms[one] for one in nx.dfs_postorder_nodes(graph) if one in atoms}

    def _follow(self, edge: TypedEdge) -> Atom:
        if atom := self._corpus.get(edge.target):
            return atom
        raise Refusal(edge.missing_target())

    def _clashes(self, new: dict[str, Atom], excluding: list[TypedEdge]) -> Iterable[TypedEdge]:
        clashes = [self._barred[atom_id] for atom_id in new if atom_id in self._barred]
        clashes += [edge for edge in excluding if edge.target in new or edge.target in self.atoms]
        return {(edge.verb, *sorted((edge.source, edge.target))): edge for edge in clashes}.values()


def _explain(clash: TypedEdge, reached_by: Mapping[str, TypedEdge]) -> Problem:
    chains = []
    for end in (clash.source, clash.target):
        chain: deque[TypedEdge] = deque()
        while edge := reached_by.get(chain[0].source if chain else end):
            chain.appendleft(edge)
        chains.append(describe_chain(list(chain)) if chain else f"{end} itself")
    cause = f"{clash.describe_exclusion()}, but both would be loaded: {', and '.join(chains)}"
    message = f"{cause}; load only one side, or remove one of these edges"
    return clash.problem(EXCLUSION_CODES.get(clash.verb, "conflict"), message)
