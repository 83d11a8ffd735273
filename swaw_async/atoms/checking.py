"""Opens a corpus in either form, and checks it."""

import os
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from swaw_async.atoms.atom import Atom
from swaw_async.atoms.compiled import RECORD, CompiledCorpus, atom_directories
from swaw_async.atoms.corpus import Corpus
from swaw_async.atoms.missing import with_missing_severity
from swaw_async.atoms.sources import SourceCorpus, holds_sources
from swaw_async.graph.checks.checker import check_graph
from swaw_async.graph.checks.edges import TypedEdge
from swaw_async.protocol.errors import Problem, Severity, refuse
from swaw_async.system.files import under


class Report(NamedTuple):
    atoms: dict[str, Atom]
    edges: list[TypedEdge]
    findings: list[Problem]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def open_corpus(path: str) -> Corpus:
    """A directory of compiled atoms, a tree of `.prime` files, or one such file."""
    step = "name a directory of .prime files, or the output of `swaw atoms compile`"
    if not os.path.exists(path):
        raise refuse("no-corpus", f"this does not exist; {step}", file=path)
    if os.path.isdir(path):
        has_output = any(atom_directories(path)) or os.path.lexists(under(path, RECORD))
        if has_output and not holds_sources(path):  # Sources win, as they are the newer.
            return CompiledCorpus(path)
    corpus = SourceCorpus(path)
    atoms, problems = corpus.read_all()
    if not atoms and not any(problem.severity == "error" for problem in problems):
        raise refuse("no-corpus", f"there are no atoms here; {step}", file=path)
    return corpus


def check_corpus(
    corpus: Corpus, kind_severity: Severity = "error", missing_severity: Severity = "error"
) -> Report:
    atoms, problems = corpus.read_all()
    kinds = dict.fromkeys(corpus.ids) | {atom.id: atom.kind for atom in atoms.values()}
    edges = [edge for atom in atoms.values() for edge in atom.edges]
    contracts = [clause for atom in atoms.values() for clause in atom.contract]
    found = check_graph(kinds, edges, kind_severity=kind_severity, contracts=contracts)
    findings = [*problems, *_ids_spelt_alike(atoms), *found]
    return Report(atoms, edges, [with_missing_severity(one, missing_severity) for one in findings])


def _ids_spelt_alike(atoms: dict[str, Atom]) -> Iterator[Problem]:
    spellings: dict[str, str] = {}
    for atom in atoms.values():
        folded = unicodedata.normalize("NFC", atom.id.lower())
        if (other := spellings.setdefault(folded, atom.id)) != atom.id:
            cause = f"{atom.id} and {other} differ only in letter case or in how a mark is encoded"
            message = f"{cause}, so some systems cannot compile both; rename one"
            nodes = (atom.id, other)
            yield Problem("duplicate-id", message, nodes, atom.file, *atom.place, "warning")
