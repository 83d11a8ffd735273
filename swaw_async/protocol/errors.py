"""Problems, and the refusal that carries them to the user."""

import errno
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from swaw_async.protocol.wording import first_few

Severity = Literal["error", "warning", "note"]

_SHOWN_PROBLEMS = 50
RAISE_THE_FILE_LIMIT = "raise the limit with `ulimit -n`"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing that is wrong: a stable code, the cause and next step, and the place."""

    code: str
    message: str
    nodes: tuple[str, ...] = ()
    file: str | None = None
    line: int | None = None
    column: int | None = None
    severity: Severity = "error"

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return printable(f"{place}: {self.message}" if place else self.message)

    def to_json(self) -> dict[str, Any]:
        head = {"code": self.code, "severity": self.severity, "message": self.message}
        place = {"file": self.file, "line": self.line, "column": self.column}
        return {**head, "ids": list(self.nodes), **place}

    @classmethod
    def from_json(cls, shown: Mapping[str, Any]) -> "Problem":
        place = shown["file"], shown["line"], shown["column"]
        return cls(shown["code"], shown["message"], tuple(shown["ids"]), *place, shown["severity"])


class Refusal(Exception):
    """A call that swaw will not carry out. Nothing was started and no Run was created."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = tuple(dict.fromkeys(problems))

    @property
    def code(self) -> str:
        """The code of the first problem."""
        return self.problems[0].code

    @property
    def nodes(self) -> list[str]:
        """The ids that the problems concern."""
        return list(dict.fromkeys(node for problem in self.problems for node in problem.nodes))

    def lines(self) -> list[str]:
        return first_few(self.problems, _SHOWN_PROBLEMS, " problems; `swaw check` lists them all")

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def at(self, file: str, *nodes: str) -> "Refusal":
        """The same problems, placed in a file."""
        return Refusal(*(replace(p, file=file, nodes=p.nodes or nodes) for p in self.problems))

    def to_json(self) -> dict[str, Any]:
        problems = [problem.to_json() for problem in self.problems]
        error = {"code": self.code, "message": str(self), "nodes": self.nodes}
        return {"error": {**error, "problems": problems}}


def refuse(
    code: str, message: str, *nodes: str, file: str | None = None, line: int | None = None
) -> Refusal:
    return Refusal(Problem(code, message, nodes, file, line))


def io_refusal(error: OSError) -> Refusal:
    file = error.filename if isinstance(error.filename, str) else None
    cause = error.strerror or str(error)
    step = "check the path, its permissions and the free space"
    if error.errno == errno.EMFILE:
        step = RAISE_THE_FILE_LIMIT
    return refuse("io", f"{cause}; {step}", file=file)


def as_refusal(error: Refusal | OSError) -> Refusal:
    return error if isinstance(error, Refusal) else io_refusal(error)


def printable(text: str) -> str:
    """Text with everything escaped that could steer a terminal or fail to encode."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def quoted(text: str) -> str:
    """A user's text for a message: in quotes, invisible characters shown, of bounded length."""
    return repr(text if len(text) <= 200 else text[:200] + "…")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    matches = difflib.get_close_matches(word[:200].lower(), list(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """The next step for a mistyped word."""
    match = nearest(word, known)
    return f"did you mean {match!r}?" if match else otherwise
