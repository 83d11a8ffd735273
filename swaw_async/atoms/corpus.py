"""What the source and compiled readers have in common."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from swaw_async.atoms.atom import Atom
from swaw_async.atoms.ids import Slugs, describe_ambiguity
from swaw_async.atoms.missing import MISSING_REFERENCE
from swaw_async.atoms.values import SYNTAX
from swaw_async.graph.checks.edges import TypedEdge
from swaw_async.home.reading import read_bounded
from swaw_async.protocol.errors import Problem, Refusal, io_refusal
from swaw_async.protocol.text import decode_text

# Every atom that could be read, by id, and every problem met on the way.
Contents = tuple[dict[str, Atom], list[Problem]]


class Corpus(ABC):
    """The atoms under `root`, as sources or compiled."""

    root: str

    @property
    @abstractmethod
    def ids(self) -> Collection[str]:
        """All ids, with those of atoms that cannot be read."""

    def has(self, atom_id: str) -> bool:
        return atom_id in self.ids

    @abstractmethod
    def get(self, atom_id: str) -> Atom | None:
        """One atom with its slugs resolved. One that is there but cannot be read is refused."""

    @abstractmethod
    def read_all(self) -> Contents: ...

    @abstractmethod
    def content(self, atom: Atom) -> str:
        """The atom's body, as Markdown."""

    @cached_property
    def slugs(self) -> Slugs:
        return Slugs(self.ids)

    def _resolve_slugs(self, atom: Atom) -> None:
        """Replaces slugs with ids and merges repeats. An unknown slug is left to the checker."""
        for edges in (atom.edges, atom.contract):
            merged: dict[tuple[str, str], TypedEdge] = {}
            for edge in edges:
                if not edge.target.startswith("@"):
                    found = self.slugs.candidates(edge.target, atom.id, atom.kind)
                    if len(found) > 1:
                        cause = describe_ambiguity(edge.target, found)
                        message = f"in the {edge.verb} of {atom.id}, {cause}"
                        atom.ambiguous[edge] = edge.problem(MISSING_REFERENCE, message)
                        continue
                    edge = edge._replace(target=found[0]) if found else edge
                merged.setdefault((edge.verb, edge.target), edge)
            edges[:] = merged.values()


def read_text(path: str, limit: int) -> str:
    return decode(read_bounded(path, limit, SYNTAX))


def decode(raw: bytes) -> str:
    """UTF-8, or a refusal with the line and column of the first byte that is not."""
    try:
        return decode_text(raw, SYNTAX)
    except Refusal as refusal:
        before = ""
        if isinstance(error := refusal.__context__, UnicodeDecodeError):
            before = raw[: error.start].decode("utf-8-sig")
        lines = before.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        problem = replace(refusal.problems[0], line=len(lines), column=len(lines[-1]) + 1)
        raise Refusal(problem) from None


@contextlib.contextmanager
def reading(path: str, *ids: str) -> Iterator[None]:
    """Whatever goes wrong inside becomes a refusal placed in this file."""
    try:
        yield
    except OSError as error:
        raise io_refusal(error).at(path, *ids) from None
    except Refusal as refusal:
        raise refusal.at(path, *ids) from None
