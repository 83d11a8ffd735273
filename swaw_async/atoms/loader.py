"""Works out a composition and its load order. It asks the corpus only for atoms that it reaches."""

from collections import ChainMap, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from swaw_async.atoms.atom import Atom
from swaw_async.atoms.corpus import Corpus
from swaw_async.atoms.ids import ambiguity
from swaw_async.graph.checks.checker import find_cycles
from swaw_async.graph.checks.edges import (
    ACYCLIC,
    COMPOSING,
    MUST_AVOID,
    MUST_INCLUDE,
    TypedEdge,
    describe_chain,
    describe_exclusion,
)
from swaw_async.protocol.errors import Problem, Refusal, did_you_mean, quoted, refuse
from swaw_async.protocol.verbs import EXCLUSION_CODES

# Each clash costs a walk along two chains.
_EXPLAINED_CLASHES = 50
_EXCLUDING = (MUST_AVOID, *EXCLUSION_CODES)


class Loaded(NamedTuple):
    """`skipped` tells why each enhancement that was left out was."""

    atoms: list[Atom]
    skipped: list[Problem]


def load(corpus: Corpus, names: Sequence[str], *, enhance: bool = False) -> Loaded:
    """The atoms named by ids or slugs with their compositions, prerequisites first."""
    composition = _Composition(corpus)
    composition.add([find_atom(corpus, name) for name in names])
    skipped = []
    for atom in composition.atoms.values() if enhance else ():
        unclear = (found for edge, found in atom.ambiguous.items() if edge.verb == "enhances")
        skipped += [replace(problem, severity="note") for problem in unclear]
    edges = (edge for atom in composition.atoms.values() for edge in atom.edges)
    offers = {edge.target: edge for edge in edges if enhance and edge.verb == "enhances"}
    for edge in [edge for edge in offers.values() if edge.target not in composition.atoms]:
        try:
            composition.add([_follow(corpus, edge)])
        except Refusal as refusal:
            cause = refusal.problems[0]
            message = f"{edge.target} is left out: {cause.message}"
            skipped.append(replace(cause, message=message, nodes=(edge.target,), severity="note"))
    return Loaded(list(composition.atoms.values()), skipped)


def find_atom(corpus: Corpus, name: str) -> Atom:
    found = [name] if name.startswith("@") else corpus.slugs.candidates(name)
    if len(found) > 1:
        raise refuse("missing-reference", ambiguity(name, found), name)
    if found and (atom := corpus.get(found[0])):
        return atom
    step = did_you_mean(name, corpus.ids(), "`swaw atoms graph` lists the atoms")
    raise refuse("missing-reference", f"there is no atom {quoted(name)}; {step}", name)


def _follow(corpus: Corpus, edge: TypedEdge) -> Atom:
    if atom := corpus.get(edge.target):
        return atom
    raise Refusal(_missing(edge))


def _missing(edge: TypedEdge) -> Problem:
    cause = f"{edge.source} {edge.verb} {quoted(edge.target)}, which does not exist"
    return edge.problem("missing-reference", f"{cause}; add it or correct the reference")


class _Composition:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.atoms: dict[str, Atom] = {}
        self._reached_by: dict[str, TypedEdge] = {}
        # For each id that must stay out, an edge that says so.
        self._barred: dict[str, TypedEdge] = {}

    def add(self, roots: Sequence[Atom]) -> None:
        """Adds the compositions of `roots`, or refuses and adds nothing."""
        contracts = {root.id: root.contract for root in roots}

        def leaving(atom: Atom, verbs: Iterable[str]) -> list[TypedEdge]:
            return [e for e in (*contracts.get(atom.id, ()), *atom.edges) if e.verb in verbs]

        new, reached_by = self._reach(roots, lambda atom: leaving(atom, (MUST_INCLUDE, *COMPOSING)))
        touched = (new | {root.id: root for root in roots}).values()
        excluding = [edge for atom in touched for edge in leaving(atom, _EXCLUDING)]
        problems = [
            one for atom in new.values() for one in atom.problems if one.severity == "error"
        ]
        # A reference must resolve where it decides what is loaded or what must stay out.
        problems += [_missing(edge) for edge in excluding if not self._corpus.has(edge.target)]
        for atom in touched:
            clauses = (MUST_INCLUDE, MUST_AVOID) if atom.id in contracts else ()
            deciding = (*COMPOSING, *EXCLUSION_CODES, *clauses)
            problems += [found for edge, found in atom.ambiguous.items() if edge.verb in deciding]
        problems += find_cycles([edge for atom in new.values() for edge in atom.edges])
        chains = ChainMap(reached_by, self._reached_by)
        for clash in islice(self._clashes(new, excluding), _EXPLAINED_CLASHES):
            problems.append(_explain(clash, chains))
        if problems:
            raise Refusal(*problems)
        # `includes` and contracts may loop, so a second pass has the last word on what is required.
        order = list(new)
        for verbs in ((MUST_INCLUDE, *COMPOSING), ACYCLIC):
            before = {one: [edge.target for edge in leaving(new[one], verbs)] for one in new}
            order = _prerequisites_first(order, before)
        self.atoms |= {atom_id: new[atom_id] for atom_id in order}
        self._reached_by |= reached_by
        self._barred |= {edge.target: edge for edge in excluding}

    def _reach(
        self, roots: Sequence[Atom], leaving: Callable[[Atom], list[TypedEdge]]
    ) -> tuple[dict[str, Atom], dict[str, TypedEdge]]:
        new = {root.id: root for root in roots if root.id not in self.atoms}
        reached_by: dict[str, TypedEdge] = {}
        queue = deque(roots)
        while queue:
            for edge in leaving(queue.popleft()):
                if edge.target not in new and edge.target not in self.atoms:
                    new[edge.target] = _follow(self._corpus, edge)
                    reached_by[edge.target] = edge
                    queue.append(new[edge.target])
        return new, reached_by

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
    message = (
        f"{describe_exclusion(clash)}, but both would be loaded: {', and '.join(chains)}; "
        "load only one side, or remove one of these edges"
    )
    return clash.problem(EXCLUSION_CODES.get(clash.verb, "conflict"), message)


def _prerequisites_first(ids: list[str], before: Mapping[str, list[str]]) -> list[str]:
    """Depth first, so that the order in which things are named is kept where it is free."""
    order: list[str] = []
    seen: set[str] = set()
    stack: list[tuple[str, Iterator[str]]] = [("", iter(ids))]
    while stack:
        following = next(stack[-1][1], None)
        if following is None:
            order.append(stack.pop()[0])
        elif following in before and following not in seen:
            seen.add(following)
            stack.append((following, iter(before[following])))
    return order[:-1]
