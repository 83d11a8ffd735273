"""An atom, and the reading of the fields that sources and compiled metadata share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from swaw_async.atoms.ids import id_fault
from swaw_async.atoms.values import SYNTAX, Items, Place, Table, Text, Value
from swaw_async.graph.checks.edges import MUST_AVOID, MUST_INCLUDE, TypedEdge
from swaw_async.protocol.errors import Problem, did_you_mean, nearest, quoted
from swaw_async.protocol.verbs import KINDS, VERBS

_VERB_SPELLINGS = {verb: verb for verb in VERBS} | {"related-atoms": "related"}
_CONTRACT_KEYS = ("contract", "composition")
CLAUSES = (MUST_INCLUDE, MUST_AVOID)


@dataclass(slots=True)
class Atom:
    """One piece of knowledge, with the `problems` in its own files. A faulty `kind` is None."""

    id: str
    file: str
    place: Place
    kind: str | None = None
    version: str | None = None
    description: str | None = None
    edges: list[TypedEdge] = field(default_factory=list)
    contract: list[TypedEdge] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # The edges and clauses whose slug fits several atoms, each with its finding.
    ambiguous: dict[TypedEdge, Problem] = field(default_factory=dict)

    @property
    def findings(self) -> list[Problem]:
        return [*self.problems, *self.ambiguous.values()]

    @property
    def written_edges(self) -> list[TypedEdge]:
        """The edges, and then those whose slug fits several atoms."""
        return [*self.edges, *(edge for edge in self.ambiguous if edge.verb not in CLAUSES)]

    @property
    def written_contract(self) -> list[TypedEdge]:
        """The clauses, and then those whose slug fits several atoms."""
        return [*self.contract, *(edge for edge in self.ambiguous if edge.verb in CLAUSES)]

    def warn(self, place: Place, message: str) -> None:
        self.problems.append(Problem(SYNTAX, message, (self.id,), self.file, *place, "warning"))

    def add_error(self, place: Place, message: str, file: str | None = None) -> None:
        self.problems.append(Problem(SYNTAX, message, (self.id,), file or self.file, *place))

    def set_kind(self, kind: str, place: Place) -> None:
        if kind in KINDS:
            self.kind = kind
        else:
            step = did_you_mean(kind, KINDS, f"use one of {', '.join(KINDS)}")
            self.add_error(place, f"{quoted(kind)} is not a kind; {step}")

    def edges_to(self, verb: str, value: Value) -> Iterator[TypedEdge]:
        """An edge for each reference in a field's value."""
        if isinstance(value, Text):
            # Commas are optional, so bare words on one line are several slugs.
            targets = [value.text.strip()] if value.is_quoted else value.text.split()
            for target in targets:
                yield TypedEdge(self.id, verb, target.strip('"'), self.file, value.place.line)
        elif isinstance(value, Items):
            for item in value.items:
                yield from self.edges_to(verb, item)
        elif verb != "relationships":
            self.add_error(value.place, f"{verb} takes ids, not an object; write [@scope/name]")
        elif (target_value := value.get("target")) and value.get("type"):
            yield from self.edges_to(verb, target_value)
        else:
            for _label, ids in value.fields:
                yield from self.edges_to(verb, ids)


def verb_named(name: str) -> str | None:
    return _VERB_SPELLINGS.get(name.replace("_", "-"))


def holds_references(keys: Sequence[str]) -> bool:
    """Whether the value that these keys lead to lies under a verb or a clause of the contract."""
    if keys[0] in _CONTRACT_KEYS:
        return len(keys) > 1 and keys[1].replace("_", "-") in CLAUSES
    return verb_named(keys[0]) is not None


def read_atom(body: Table, file: str) -> Atom:
    """Reads an atom, but for its kind and edges. Only a missing or faulty id is refused."""
    ids = [value for key, value in body.fields if key == "id"]
    if not ids:
        raise body.place.refusal('this atom has no id; add id: "@scope/name"', file)
    if len(ids) > 1 or not isinstance(ids[0], Text):
        raise ids[-1].place.refusal('an atom has one id, written "@scope/name"', file)
    if fault := id_fault(ids[0].text):
        raise ids[0].place.refusal(fault, file)
    version, description = body.text("version"), body.text("description")
    atom = Atom(ids[0].text, file, ids[0].place, version=version, description=description)
    for key, value in body.fields:
        if key in _CONTRACT_KEYS:
            _read_contract(atom, key, value)
    return atom


def _read_contract(atom: Atom, key: str, value: Value) -> None:
    if not isinstance(value, Table):
        if not isinstance(value, Items) or value.items:
            step = f"write {key}: {{ must-include: [...], must-avoid: [...] }}"
            atom.warn(value.place, f"{key} is not an object, so it binds nothing; {step}")
        return
    for clause, targets in value.fields:
        if (verb := clause.replace("_", "-")) in CLAUSES:
            atom.contract += atom.edges_to(verb, targets)
        # Published contracts have further keys of their own, so only a near miss is reported.
        elif meant := nearest(verb, CLAUSES, cutoff=0.65):
            atom.warn(targets.place, f"{quoted(clause)} binds nothing; did you mean {meant!r}?")
