"""A typed edge, and how a chain of them reads in a message."""

from collections.abc import Sequence
from typing import NamedTuple

from swaw_async.protocol.errors import Problem, Severity

ACYCLIC = ("requires", "extends")
COMPOSING = (*ACYCLIC, "includes")
MUST_INCLUDE = "must-include"
MUST_AVOID = "must-avoid"
# `id + ROLE + anything` is a further vertex for one node, and reads as its id. No id holds this.
ROLE = "\1"


class TypedEdge(NamedTuple):
    source: str
    verb: str
    target: str
    file: str | None = None
    line: int | None = None

    def problem(self, code: str, message: str, severity: Severity = "error") -> Problem:
        """A problem about both ends, placed where the edge is declared."""
        nodes = tuple(dict.fromkeys((self.source, self.target)))
        return Problem(code, message, nodes, self.file, self.line, severity=severity)


def describe_exclusion(edge: TypedEdge) -> str:
    verb = {"conflicts": "conflicts with", MUST_AVOID: "must avoid"}.get(edge.verb, edge.verb)
    if edge.source == edge.target and edge.verb != MUST_AVOID:
        return f"each member of {edge.source} {verb} the others"
    return f"{edge.source} {verb} {edge.target}"


def describe_chain(chain: Sequence[TypedEdge], shown: int = 12) -> str:
    """`a -requires-> b -extends-> c`, without the middle of a chain longer than `shown`."""

    def steps(edges: Sequence[TypedEdge]) -> str:
        return edges[0].source + "".join(f" -{edge.verb}-> {edge.target}" for edge in edges)

    if len(chain) <= shown + 1:
        return steps(chain)
    half = shown // 2
    hidden = len(chain) - 2 * half
    return f"{steps(chain[:half])} ... {hidden} more edges ... {steps(chain[-half:])}"
