"""A compiled corpus, `@scope/name/atom.yaml` and so on. Files are read only when asked for."""

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from swaw_async.atoms.atom import Atom, read_atom, verb_named
from swaw_async.atoms.corpus import Contents, Corpus, read_text, reading
from swaw_async.atoms.ids import id_fault
from swaw_async.atoms.metadata import parse_yaml
from swaw_async.atoms.values import SYNTAX, Items, Table, Text, Value
from swaw_async.graph.checks.edges import TypedEdge
from swaw_async.home.reading import link_problem
from swaw_async.protocol.errors import Problem, Refusal, quoted, refuse
from swaw_async.protocol.verbs import VERBS
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import is_link, remove_tree, status_of, under, write_atomically

ATOM_FILE = "atom.yaml"
GRAPH_FILE = "graph.yaml"
CHUNKS = "chunks"
SCHEMA_FAMILY = "swaw.async.atom/"
SCHEMA = SCHEMA_FAMILY + "v1"
MAX_BYTES = 4 * 1024 * 1024
LOCK = ".swaw-compile.lock"
# This file lists the atoms that a compile is changing, and outlives a compile that is killed.
RECORD = ".swaw-compile.unfinished"
_RECORD_SCHEMA = "swaw.async.unfinished-compile/v1"
_MAX_RECORD_BYTES = 256 * 1024 * 1024
_WAIT_SECONDS = 10


def atom_directories(root: str) -> Iterator[str]:
    """Each `@scope/name` that holds metadata, in order. No file is opened."""
    for scope in sorted(os.listdir(root)):
        if scope.startswith("@") and os.path.isdir(under(root, scope)):
            for name in sorted(os.listdir(under(root, scope))):
                if not name.startswith(".") and _holds_metadata(under(root, f"{scope}/{name}")):
                    yield f"{scope}/{name}"


def _holds_metadata(directory: str) -> bool:
    return any(os.path.lexists(under(directory, name)) for name in (ATOM_FILE, GRAPH_FILE))


def refuse_links(root: str, relative: str) -> None:
    """Refuses a link anywhere on the way from `root`, since it could lead out of the corpus."""
    path = root
    for part in relative.split("/"):
        path = under(path, part)
        if (status := status_of(path)) is None:
            return
        if is_link(status):
            raise Refusal(link_problem(path))


class CompiledCorpus(Corpus):
    def __init__(self, root: str) -> None:
        self.root = root
        self._atoms: dict[str, Atom] = {}
        self._unfinished = dict.fromkeys(_left_unfinished(root))

    @cached_property
    def ids(self) -> Collection[str]:
        return dict.fromkeys(atom_directories(self.root)) | self._unfinished

    def has(self, atom_id: str) -> bool:
        """Whether the id is among `ids`, without listing them all."""
        if atom_id in self._unfinished:
            return True
        return not id_fault(atom_id) and _holds_metadata(under(self.root, atom_id))

    def get(self, atom_id: str) -> Atom | None:
        if atom_id in self._unfinished:
            raise Refusal(_unfinished_problem(self.root, [atom_id]))
        if atom_id not in self._atoms and self.has(atom_id):
            self._atoms[atom_id] = self._read(atom_id)
        return self._atoms.get(atom_id)

    def read_all(self) -> Contents:
        atoms: dict[str, Atom] = {}
        problems = [_unfinished_problem(self.root, [*self._unfinished])] if self._unfinished else []
        for atom_id in self.ids:
            if atom_id in self._unfinished:
                continue
            try:
                atoms[atom_id] = self._read(atom_id)
                problems += atoms[atom_id].findings
            except Refusal as refusal:
                problems += refusal.problems
        return atoms, problems

    def content(self, atom: Atom) -> str:
        """Reads `full.md`, which repeats the other chunks, or else joins those."""
        chunks = f"{atom.id}/{CHUNKS}"
        with reading(under(self.root, chunks), atom.id):
            refuse_links(self.root, chunks)
            names = sorted(os.listdir(under(self.root, chunks)))
        names = ["full.md"] if "full.md" in names else [one for one in names if one[0] != "."]
        texts = []
        for name in names:
            with reading(path := under(self.root, f"{chunks}/{name}"), atom.id):
                refuse_links(under(self.root, chunks), name)
                texts.append(read_text(path, MAX_BYTES))
        return "\n".join(texts)

    def _read(self, atom_id: str) -> Atom:
        file = under(self.root, f"{atom_id}/{ATOM_FILE}")
        with reading(file, atom_id):
            refuse_links(self.root, f"{atom_id}/{ATOM_FILE}")
            metadata = parse_yaml(read_text(file, MAX_BYTES))
            schema = metadata.text("schema") or ""
            if schema.startswith(SCHEMA_FAMILY) and schema != SCHEMA:
                raise refuse(SYNTAX, f"this swaw reads {SCHEMA}, not {quoted(schema)}; upgrade it")
            atom = read_atom(metadata, file)
            if atom.id != atom_id:
                message = f"{atom.id} lies in {quoted(atom_id)}; move it or correct its id"
                if atom.id in self.ids and atom_id in self.ids:
                    raise Refusal(Problem("duplicate-id", message, (atom.id,), file, *atom.place))
                raise atom.place.refusal(message)
        if kind := metadata.get("kind"):
            atom.set_kind(metadata.text("kind") or "", kind.place)
        # The published compiler resolves slugs in atom.yaml alone.
        listed = _edge_list(metadata)
        graph_file = under(self.root, f"{atom_id}/{GRAPH_FILE}")
        if listed is None and (schema == SCHEMA or os.path.lexists(graph_file)):
            file = graph_file
            with reading(file, atom_id):
                refuse_links(under(self.root, atom_id), GRAPH_FILE)
                graph = parse_yaml(read_text(file, MAX_BYTES))
            _check_graph_keys(atom, graph, file, is_ours=schema == SCHEMA)
            listed = _edge_list(graph)
        if listed is not None:
            atom.edges = list(_read_edges(atom, listed, file))
        self._resolve_slugs(atom)
        return atom


def _edge_list(metadata: Table) -> Value | None:
    return metadata.get("edges") or metadata.get("relations")


def _check_graph_keys(atom: Atom, graph: Table, file: str, *, is_ours: bool) -> None:
    """Reports keys beside the list of edges, since an edge written there would be lost unseen."""
    list_key = "relations" if graph.get("relations") and not graph.get("edges") else "edges"
    strays = [(key, value) for key, value in graph.fields if key not in (list_key, "atom")]
    if not is_ours and list_key == "relations":  # The published form has further keys of its own.
        strays = [(key, value) for key, value in strays if verb_named(key)]
    step = f"list each edge under {list_key}:, with a target and one of {', '.join(VERBS)}"
    for key, value in strays:
        atom.add_error(value.place, f"{quoted(key)} is not a key of {GRAPH_FILE}; {step}", file)
    if not strays and not graph.get(list_key) and (is_ours or not graph.get("atom")):
        atom.add_error(graph.place, "there is no list of edges; write edges: [] for none", file)


def _read_edges(atom: Atom, listed: Value, file: str) -> Iterator[TypedEdge]:
    shape = "write the edges as a list of {verb: requires, target: '@scope/name'}"
    if not isinstance(listed, Items):
        atom.add_error(listed.place, shape, file)
        return
    for entry in listed.items:
        name = target = None
        if isinstance(entry, Table):
            name, target = entry.get("verb") or entry.get("type"), entry.get("target")
        if not (isinstance(name, Text) and isinstance(target, Text)):
            atom.add_error(entry.place, shape, file)
        elif verb := verb_named(name.text):
            yield TypedEdge(atom.id, verb, target.text, file, target.place.line)
        else:
            message = f"{quoted(name.text)} is not a verb; use one of {', '.join(VERBS)}"
            atom.add_error(name.place, message, file)


def read_unfinished(root: str) -> list[str]:
    with reading(path := under(root, RECORD)), contextlib.suppress(FileNotFoundError):
        return [line for line in read_text(path, _MAX_RECORD_BYTES).split() if not id_fault(line)]
    return []


def record_unfinished(root: str, ids: Collection[str]) -> None:
    if ids:
        write_atomically(under(root, RECORD), "\n".join((_RECORD_SCHEMA, *ids, "")).encode())
    else:
        remove_tree(under(root, RECORD))


def _left_unfinished(root: str) -> list[str]:
    """The atoms that a killed compile left in doubt. One that still runs is waited for."""
    if not os.path.lexists(under(root, RECORD)):
        return []
    import filelock

    with contextlib.ExitStack() as held:
        if not os.path.islink(lock := under(root, LOCK)):
            with contextlib.suppress(OSError):  # The wait is over, or the corpus is read-only.
                held.enter_context(filelock.FileLock(lock, timeout=_WAIT_SECONDS))
        return read_unfinished(root)


def _unfinished_problem(root: str, ids: Sequence[str]) -> Problem:
    cause = f"a compile did not finish, so {some_of(ids)} may be stale or absent"
    step = "compile the same sources again, or delete this file if they are gone"
    return Problem("unfinished-compile", f"{cause}; {step}", tuple(ids[:5]), under(root, RECORD))
