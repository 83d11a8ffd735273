"""Writes checked atoms in the compiled layout.

Everything is written to a staging directory first and then renamed into place, so a failure leaves
the output as it was. Only directories whose `atom.yaml` names our schema are replaced or removed.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import filelock
import yaml

from swaw_async.atoms.atom import Atom
from swaw_async.atoms.compiled import (
    ATOM_FILE,
    BODY_FILE,
    CHUNKS,
    GRAPH_FILE,
    MAX_COMPILED_BYTES,
    SCHEMA,
    SCHEMA_FAMILY,
    atom_directories,
    refuse_links,
)
from swaw_async.atoms.corpus import Corpus
from swaw_async.home.files import read_bounded, remove_tree, replace, under, write_new
from swaw_async.protocol.errors import Refusal, refuse

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_FILES = (BODY_FILE, GRAPH_FILE, ATOM_FILE)
_STAGING = ".swaw-compile"
_LOCK = ".swaw-compile.lock"


class Compiled(NamedTuple):
    written: list[str]
    unchanged: list[str]
    removed: list[str]


def compile_atoms(corpus: Corpus, atoms: Mapping[str, Atom], out: str) -> Compiled:
    """Makes the atoms that swaw compiled into `out` equal to `atoms`."""
    if os.path.realpath(out) == os.path.realpath(corpus.root):
        raise refuse("usage", "the output is the corpus itself; give -o another directory")
    os.makedirs(out, exist_ok=True)
    refuse_links(out, _LOCK)
    staging = under(out, _STAGING)
    with filelock.FileLock(under(out, _LOCK)):
        remove_tree(staging)  # Left by a compile that was killed.
        try:
            os.mkdir(staging)
            result = _stage(corpus, atoms, out, staging)
            _move_all(list(_moves(result, out, staging)))
        finally:
            remove_tree(staging)
        for atom_id in result.removed:
            for emptied in (f"{atom_id}/{CHUNKS}", atom_id, atom_id.partition("/")[0]):
                with contextlib.suppress(OSError):
                    os.rmdir(under(out, emptied))
    return result


def _stage(corpus: Corpus, atoms: Mapping[str, Atom], out: str, staging: str) -> Compiled:
    earlier = dict.fromkeys(one for one in atom_directories(out) if _is_ours(out, one))
    result = Compiled([], [], [atom_id for atom_id in earlier if atom_id not in atoms])
    for atom in atoms.values():
        refuse_links(out, f"{atom.id}/{BODY_FILE}")
        files = _render(atom, corpus.content(atom))
        paths = {name: under(out, f"{atom.id}/{name}") for name in files}
        if atom.id not in earlier:
            for path in filter(os.path.lexists, paths.values()):
                message = "swaw did not write this and will not replace it; move it or change -o"
                raise refuse("output-taken", message, atom.id, file=path)
        elif all(_bytes_of(paths[name]) == data for name, data in files.items()):
            result.unchanged.append(atom.id)
            continue
        directory = under(staging, f"new/{atom.id}")
        os.makedirs(under(directory, CHUNKS))
        for name, data in files.items():
            write_new(under(directory, name), data)
        result.written.append(atom.id)
    return result


def _render(atom: Atom, body: str) -> dict[str, bytes]:
    contract: dict[str, list[str]] = {}
    for clause in atom.contract:
        contract.setdefault(clause.verb, []).append(clause.target)
    metadata = {
        "schema": SCHEMA,
        "id": atom.id,
        **({"kind": atom.kind} if atom.kind else {}),
        "version": atom.version,
        "description": atom.description,
        "contract": contract,
    }
    edges = [{"verb": edge.verb, "target": edge.target} for edge in atom.edges]
    files = {
        BODY_FILE: body.encode(),
        GRAPH_FILE: _to_yaml({"edges": edges}),
        ATOM_FILE: _to_yaml(metadata),
    }
    if max(map(len, files.values())) > MAX_COMPILED_BYTES:
        message = f"compiled, a file of {atom.id} passes {MAX_COMPILED_BYTES >> 20} MiB; split it"
        raise Refusal(atom.place.problem(message, atom.file))
    return files


def _to_yaml(document: object) -> bytes:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False).encode()


def _bytes_of(path: str) -> bytes:
    try:
        return read_bounded(path, MAX_COMPILED_BYTES)
    except (OSError, Refusal):
        return b""


def _is_ours(out: str, atom_id: str) -> bool:
    try:
        refuse_links(out, f"{atom_id}/{CHUNKS}")
    except Refusal:
        return False
    metadata = _bytes_of(under(out, f"{atom_id}/{ATOM_FILE}"))
    return metadata.startswith(f"schema: {SCHEMA_FAMILY}".encode())


def _moves(result: Compiled, out: str, staging: str) -> Iterator[tuple[str, str]]:
    """The renames that take the old out of the output and the new into it."""
    written = set(result.written)
    for atom_id in (*result.removed, *result.written):
        # A directory is swapped whole, unless someone keeps files of their own in it.
        is_shared = _holds_other_files(under(out, atom_id))
        for unit in [f"{atom_id}/{name}" for name in _FILES] if is_shared else [atom_id]:
            path = under(out, unit)
            if is_shared and os.path.isdir(path):
                message = "a directory is in the place of a compiled file; move it away"
                raise refuse("output-taken", message, atom_id, file=path)
            if os.path.lexists(path):
                yield path, under(staging, f"old/{unit}")
            if atom_id in written:
                yield under(staging, f"new/{unit}"), path


def _holds_other_files(directory: str) -> bool:
    found = []
    for inner in ("", f"{CHUNKS}/"):
        with contextlib.suppress(FileNotFoundError):
            found += [(inner + e.name, e.is_dir()) for e in os.scandir(under(directory, inner))]
    return not {(CHUNKS, True), *((name, False) for name in _FILES)}.issuperset(found)


def _move_all(moves: list[tuple[str, str]]) -> None:
    """All of the renames, or none."""
    with contextlib.ExitStack() as undo:
        for source, destination in moves:
            os.makedirs(os.path.dirname(destination), exist_ok=True)
            replace(source, destination)
            undo.callback(replace, destination, source)
        undo.pop_all()
