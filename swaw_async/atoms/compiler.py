"""Writes checked atoms in the compiled layout.

Everything is written to a staging directory first and then renamed into place, so a failure leaves
the output as it was, and a kill leaves a record of the atoms in doubt.
Only directories whose `atom.yaml` names our schema are replaced or removed.
"""

import contextlib
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import filelock
import yaml

from swaw_async.atoms import compiled
from swaw_async.atoms.atom import Atom
from swaw_async.atoms.compiled import ATOM_FILE, CHUNKS, GRAPH_FILE, LOCK, refuse_links
from swaw_async.atoms.corpus import Corpus
from swaw_async.home.reading import read_bounded
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.system.files import remove_tree, replace, under, write_new
from swaw_async.system.trees import exchange

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_BODY_FILE = f"{CHUNKS}/full.md"
_FILES = (_BODY_FILE, GRAPH_FILE, ATOM_FILE)
# Unlike `files.staging`, this has a fixed name, so that a compile clears what a killed one left.
_STAGING = ".swaw-compile"
_Undo = list[Callable[[], object]]


class Compiled(NamedTuple):
    written: list[str]
    unchanged: list[str]
    removed: list[str]


def compile_atoms(corpus: Corpus, atoms: Mapping[str, Atom], out: str) -> Compiled:
    """Writes `atoms`, and removes those that swaw compiled earlier into the same scopes."""
    if os.path.realpath(out) == os.path.realpath(corpus.root):
        raise refuse("usage", "the output is the corpus itself; give -o another directory")
    os.makedirs(out, exist_ok=True)
    refuse_links(out, LOCK)
    staging = under(out, _STAGING)
    # One file says nothing about which other atoms its scope should have.
    mirrored = set() if os.path.isfile(corpus.root) else set(map(_scope, atoms))
    with filelock.FileLock(under(out, LOCK)):
        remove_tree(staging)
        try:
            os.mkdir(staging)
            in_doubt = compiled.read_unfinished(out)
            result = _stage(corpus, atoms, out, mirrored, in_doubt)
            _move_all(result, out, in_doubt)
            others = [one for one in in_doubt if one not in atoms and _scope(one) not in mirrored]
            compiled.record_unfinished(out, others)
        finally:
            remove_tree(staging)
        for atom_id in result.removed:
            for emptied in (f"{atom_id}/{CHUNKS}", atom_id, _scope(atom_id)):
                with contextlib.suppress(OSError):
                    os.rmdir(under(out, emptied))
    return result


def _scope(atom_id: str) -> str:
    return atom_id.partition("/")[0]


def _stage(
    corpus: Corpus, atoms: Mapping[str, Atom], out: str, mirrored: set[str], in_doubt: list[str]
) -> Compiled:
    earlier = {one for one in compiled.atom_directories(out) if _is_ours(out, one)}
    # A killed compile may have left some of an atom's files without its `atom.yaml`.
    for one in in_doubt:
        refuse_links(out, f"{one}/{CHUNKS}")
        if os.path.isdir(under(out, one)) and not os.path.lexists(under(out, f"{one}/{ATOM_FILE}")):
            earlier.add(one)
    gone = [one for one in sorted(earlier) if one not in atoms and _scope(one) in mirrored]
    result = Compiled([], [], gone)
    for atom in atoms.values():
        refuse_links(out, f"{atom.id}/{_BODY_FILE}")
        files = _render(atom, corpus.content(atom))
        paths = {name: under(out, f"{atom.id}/{name}") for name in files}
        if atom.id not in earlier:
            for path in filter(os.path.lexists, paths.values()):
                message = "swaw did not write this and will not replace it; move it or change -o"
                raise refuse("output-taken", message, atom.id, file=path)
        elif all(_bytes_of(paths[name]) == data for name, data in files.items()):
            result.unchanged.append(atom.id)
            continue
        directory = under(out, f"{_STAGING}/new/{atom.id}")
        os.makedirs(under(directory, CHUNKS))
        for name, data in files.items():
            write_new(under(directory, name), data)
        result.written.append(atom.id)
    return result


def _render(atom: Atom, body: str) -> dict[str, bytes]:
    contract: dict[str, list[str]] = {}
    # A reference that did not resolve is kept as written, so that a later load meets it too.
    for clause in atom.written_contract:
        contract.setdefault(clause.verb, []).append(clause.target)
    metadata: dict[str, object] = {"schema": compiled.SCHEMA, "id": atom.id}
    if atom.kind:
        metadata["kind"] = atom.kind
    metadata |= {"version": atom.version, "description": atom.description, "contract": contract}
    edges = [{"verb": edge.verb, "target": edge.target} for edge in atom.written_edges]
    graph = _to_yaml({"edges": edges})
    files = {_BODY_FILE: body.encode(), GRAPH_FILE: graph, ATOM_FILE: _to_yaml(metadata)}
    if max(map(len, files.values())) > compiled.MAX_BYTES:
        message = f"compiled, a file of {atom.id} passes {compiled.MAX_BYTES >> 20} MiB; split it"
        raise atom.place.refusal(message, atom.file)
    return files


def _to_yaml(document: object) -> bytes:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False).encode()


def _bytes_of(path: str) -> bytes:
    with contextlib.suppress(OSError, Refusal):
        return read_bounded(path, compiled.MAX_BYTES)
    return b""


def _is_ours(out: str, atom_id: str) -> bool:
    with contextlib.suppress(Refusal):
        refuse_links(out, f"{atom_id}/{CHUNKS}")
        metadata = _bytes_of(under(out, f"{atom_id}/{ATOM_FILE}"))
        return metadata.startswith(f"schema: {compiled.SCHEMA_FAMILY}".encode())
    return False


def _units_of(out: str, atom_id: str) -> list[str]:
    """What to rename for an atom: its directory, or each file if someone keeps others in it."""
    found = set()
    for inner in ("", f"{CHUNKS}/"):
        with contextlib.suppress(FileNotFoundError):
            entries = os.scandir(under(out, f"{atom_id}/{inner}"))
            found |= {(inner + entry.name, entry.is_dir()) for entry in entries}
    if found <= {(CHUNKS, True)} | {(name, False) for name in _FILES}:
        return [atom_id]
    for name in _FILES:
        if os.path.isdir(path := under(out, f"{atom_id}/{name}")):
            message = "a directory is in the place of a compiled file; move it away"
            raise refuse("output-taken", message, atom_id, file=path)
    return [f"{atom_id}/{name}" for name in _FILES]


def _move_all(result: Compiled, out: str, in_doubt: list[str]) -> None:
    """Makes all of the renames, or none. If even undoing them fails, the record says so."""
    changing = (*result.removed, *result.written)
    moves = [(atom_id, unit) for atom_id in changing for unit in _units_of(out, atom_id)]
    written = set(result.written)
    compiled.record_unfinished(out, dict.fromkeys((*in_doubt, *changing)))
    undo: _Undo = []
    try:
        for atom_id, unit in moves:
            _move(out, unit, undo, is_written=atom_id in written)
    except BaseException:
        for step in reversed(undo):
            step()
        compiled.record_unfinished(out, in_doubt)
        raise


def _move(out: str, unit: str, undo: _Undo, *, is_written: bool) -> None:
    path, new = under(out, unit), under(out, f"{_STAGING}/new/{unit}")
    if os.path.lexists(path):
        if is_written and exchange(new, path):
            undo.append(partial(_exchange_back, new, path))
            return
        _rename(path, under(out, f"{_STAGING}/old/{unit}"), undo)
    if is_written:
        _rename(new, path, undo)


def _exchange_back(old: str, path: str) -> None:
    if not exchange(old, path):
        raise refuse("io", "the earlier version could not be put back; compile again", file=path)


def _rename(source: str, destination: str, undo: _Undo) -> None:
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    replace(source, destination)
    undo.append(partial(replace, destination, source))
