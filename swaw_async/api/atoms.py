"""Checking, compiling, loading and drawing atom corpora. These functions block."""

import json

from swaw_async.atoms import drawing
from swaw_async.atoms.checking import Report as Report
from swaw_async.atoms.checking import check_corpus, open_corpus
from swaw_async.atoms.corpus import Corpus
from swaw_async.atoms.loader import load
from swaw_async.graph.drawing.render import RENDERERS
from swaw_async.protocol.errors import Problem, Severity


def _severity(choice: str) -> Severity:
    return "warning" if choice == "warn" else "error"


def check_atoms(path: str, kinds: str, missing: str = "error") -> tuple[Corpus, Report]:
    """Reads and checks a corpus. `kinds` and `missing` are `error` or `warn`, as the options."""
    corpus = open_corpus(path)
    return corpus, check_corpus(corpus, _severity(kinds), _severity(missing))


def write_atoms(corpus: Corpus, report: Report, out: str) -> dict[str, list[str]]:
    """Compiles a corpus that has no errors, and gives the atoms' ids by what became of them."""
    from swaw_async.atoms.compiler import compile_atoms

    return compile_atoms(corpus, report.atoms, out)._asdict()


def load_atoms(
    path: str, ids: list[str], enhance: bool, with_content: bool, missing: str = "error"
) -> tuple[dict[str, str], list[Problem]]:
    """The body of each atom to load, prerequisites first, and what is left out.

    That is a warning for each reference that `missing="warn"` passes over, and a note for each
    enhancement.
    """
    corpus = open_corpus(path)
    atoms, left_out = load(corpus, ids, enhance=enhance, missing_severity=_severity(missing))
    return {atom.id: corpus.content(atom) if with_content else "" for atom in atoms}, left_out


def draw_atoms(path: str, format: str) -> str:
    picture = drawing.draw(open_corpus(path))
    if format == "json":
        return json.dumps(drawing.to_json(picture), indent=2)
    return drawing.to_text(picture) if format == "text" else RENDERERS[format](picture)
