"""Opens a corpus in either form, and checks it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from swaw_async.atoms.atom import Atom
from swaw_async.atoms.compiled import CompiledCorpus, atom_directories
from swaw_async.atoms.corpus import Corpus
from swaw_async.atoms.sources import SourceCorpus, is_source
from swaw_async.graph.checker import TypedEdge, check_graph
from swaw_async.protocol.errors import Problem, Severity, refuse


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
    if os.path.isdir(path) and _is_compiled(path):
        return CompiledCorpus(path)
    corpus = SourceCorpus(path)
    atoms, problems = corpus.read_all()
    if not atoms and not any(problem.severity == "error" for problem in problems):
        raise refuse("no-corpus", f"there are no atoms here; {step}", file=path)
    return corpus


def _is_compiled(root: str) -> bool:
    """Sources that lie beside compiled atoms win, as they are the newer of the two."""
    if not any(atom_directories(root)):
        return False
    scopes = [entry.path for entry in list(os.scandir(root)) if entry.name.startswith("@")]
    directories = [root, *filter(os.path.isdir, scopes)]
    entries = (entry for directory in directories for entry in list(os.scandir(directory)))
    return not any(is_source(entry.name) and entry.is_file() for entry in entries)


def check_corpus(corpus: Corpus, kind_severity: Severity = "error") -> Report:
    atoms, problems = corpus.read_all()
    kinds = dict.fromkeys(corpus.ids()) | {atom.id: atom.kind for atom in atoms.values()}
    edges = [edge for atom in atoms.values() for edge in atom.edges]
    contracts = [clause for atom in atoms.values() for clause in atom.contract]
    found = check_graph(kinds, edges, kind_severity=kind_severity, contracts=contracts)
    return Report(atoms, edges, [*problems, *_case_twins(atoms), *found])


def _case_twins(atoms: dict[str, Atom]) -> Iterator[Problem]:
    spellings: dict[str, str] = {}
    for atom in atoms.values():
        if (twin := spellings.setdefault(atom.id.lower(), atom.id)) != atom.id:
            message = (
                f"{atom.id} and {twin} differ only in letter case, so they cannot both be "
                "compiled on Windows or macOS; rename one"
            )
            problem = atom.place.problem(message, atom.file, "duplicate-id")
            yield replace(problem, nodes=(atom.id, twin), severity="warning")
