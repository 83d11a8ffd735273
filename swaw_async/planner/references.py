"""Resolves the references in `flow.toml` files, and reports those that name no node."""

from collections.abc import Iterator
from dataclasses import dataclass

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.protocol.errors import Problem, Severity, quoted
from swaw_async.protocol.names import id_fault, resolve_reference
from swaw_async.protocol.settings import NO_CONTRACT


# Each edge has one, and a frozen class or a named tuple would take twice as long to create.
@dataclass(slots=True, unsafe_hash=True)
class Reference:
    """One mention of a node in a `flow.toml`. `key` is a verb, or such a key as `inputs`."""

    source: Node
    key: str
    text: str

    @property
    def target_id(self) -> str | None:
        return resolve_reference(self.source.id, self.text)

    @property
    def place(self) -> tuple[str, int | None]:
        return self.source.place(self.key, value=self.text)

    def __str__(self) -> str:
        return f"{self.key} {quoted(self.text)}"

    def problem(self, code: str, message: str, *ids: str, severity: Severity = "error") -> Problem:
        nodes = (self.source.id, *ids)
        return Problem(code, f"{self} {message}", nodes, *self.place, severity=severity)


def references_of(node: Node) -> list[Reference]:
    found = [
        Reference(node, verb, text) for verb, texts in node.flow.edges.items() for text in texts
    ]
    for stage in node.flow.steps:
        found += [Reference(node, "steps", text) for text in stage]
    if node.flow.each and node.flow.each.source is not None:
        found.append(Reference(node, "each", node.flow.each.source))
    contract = node.flow.contract
    if contract is not NO_CONTRACT:
        for source in contract.inputs.values():
            if source.producer is not None:
                found.append(Reference(node, "inputs", source.producer))
        if contract.cleanup is not None:
            found.append(Reference(node, "cleanup", contract.cleanup))
        if contract.ready is not None and contract.ready.node is not None:
            found.append(Reference(node, "ready", contract.ready.node))
    return found


def declarers_of(node: Node) -> Iterator[Node]:
    """The node, and the categories above it, whose references bind it too."""
    yield node
    while node.parent:
        node = node.parent
        if not node.callable:
            yield node


def follow(maps: SkillMaps, reference: Reference) -> Node | None:
    """The node that a reference names, read in full."""
    target_id = reference.target_id
    node = maps.find(target_id) if target_id and "/" in target_id else None
    if node is None:
        maps.problems.append(_missing(maps, reference))
    return node


def confirm(maps: SkillMaps, reference: Reference) -> bool:
    """Whether a reference names a node, without reading that node."""
    target_id = reference.target_id
    found = target_id is not None and "/" in target_id and maps.exists(target_id)
    if not found:
        maps.problems.append(_missing(maps, reference))
    return found


def _missing(maps: SkillMaps, reference: Reference) -> Problem:
    target_id, text = reference.target_id, reference.text
    if target_id is None:
        cause = "climbs out of its map"
    elif fault := id_fault(target_id):
        cause = f"names no node: {fault}"
    elif "/" not in target_id and not text.startswith("."):
        cause = "names no node: a relative reference begins with ./ or ../"
        target_id = resolve_reference(reference.source.id, f"../{text}")
    else:
        cause = f"names no node: there is no {target_id}" if "/" in target_id else "names a map"
    match = maps.nearest_id(target_id or text.lstrip("./"))
    step = f"the nearest is {match}" if match else "correct or remove it"
    return reference.problem("missing-reference", f"{cause}; {step}")
