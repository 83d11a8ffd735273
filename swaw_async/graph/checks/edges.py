"""A typed edge, and the groups of verbs that the checks tell apart."""

from typing import NamedTuple

from swaw_async.protocol.errors import Problem, Severity, quoted

ACYCLIC = ("requires", "extends")
COMPOSING = (*ACYCLIC, "includes")
MUST_INCLUDE = "must-include"
MUST_AVOID = "must-avoid"
# One node may have several vertices, named `id + ROLE + anything`. Messages show only the id.
ROLE = "\1"  # No id holds this character.
FIX_THE_REFERENCE = "add it or correct the reference"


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

    def missing_target(self, step: str = FIX_THE_REFERENCE) -> Problem:
        cause = f"{self.source} {self.verb} {quoted(self.target)}, which does not exist"
        return self.problem("missing-reference", f"{cause}; {step}")

    def describe_exclusion(self) -> str:
        verb = {"conflicts": "conflicts with", MUST_AVOID: "must avoid"}.get(self.verb, self.verb)
        if self.source == self.target and self.verb != MUST_AVOID:
            return f"each member of {self.source} {verb} the others"
        return f"{self.source} {verb} {self.target}"
