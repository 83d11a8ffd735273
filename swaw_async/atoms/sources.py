"""A corpus of `.prime` files."""

import codecs
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from swaw_async.atoms.atom import Atom, read_atom, verb_named
from swaw_async.atoms.corpus import Contents, Corpus, decode, reading
from swaw_async.atoms.parser import BrokenText, Declaration, Parsed, parse, skim
from swaw_async.atoms.values import SYNTAX, Items, Table, Text
from swaw_async.home.reading import link_problem, read_bounded
from swaw_async.protocol.errors import Problem, Refusal, io_refusal
from swaw_async.system.files import entry_is_link

MAX_SOURCE_BYTES = 1024 * 1024
_Entry = os.DirEntry[str]


def holds_sources(root: str) -> bool:
    """Whether a compiled corpus has `.prime` files too, outside its atoms' own directories."""
    entries = _walk(root, problems=[], enters_atoms=False)  # A load must not visit every atom.
    return any(_is_source(entry) and os.path.isfile(entry.path) for entry in entries)


def _is_source(entry: _Entry) -> bool:
    return entry.name.lower().endswith(".prime")


def _walk(root: str, problems: list[Problem], *, enters_atoms: bool = True) -> Iterator[_Entry]:
    """The visible entries by name, a directory's own before those below it. No link is followed."""
    # Unlike `trees.walk`, this prunes, and goes on past a directory that it cannot list.
    pending = [root]
    while pending:
        directory = pending.pop()
        try:
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            problems += io_refusal(error).problems
            continue
        entries = [one for one in entries if one.name[0] != "." and one.name != "node_modules"]
        yield from entries
        if enters_atoms or not directory.startswith(os.path.join(root, "@")):
            pending += [e.path for e in reversed(entries) if not entry_is_link(e) and e.is_dir()]


def _parse_bytes(raw: bytes) -> Parsed:
    try:
        return parse(decode(raw))
    except Refusal as refusal:
        is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        # Without its zero bytes, ASCII in any wide encoding is readable too.
        text = raw.decode("utf-16" if is_wide else "utf-8", "replace").replace("\0", "")
        return [], [BrokenText(refusal.problems[0], skim(text, to_the_end=True)[0])]


class SourceCorpus(Corpus):
    """Reads all the files at once, since any of them may declare any id."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._atoms: dict[str, Atom] = {}
        self._declarations: dict[str, Declaration] = {}
        self._unreadable: dict[str, Problem] = {}
        self._problems: list[Problem] = []
        for path in self._find_files():
            try:
                self._read_file(path)
            except Refusal as refusal:
                self._problems += refusal.problems
        for atom in self._atoms.values():
            self._resolve_slugs(atom)

    @cached_property
    def ids(self) -> Collection[str]:
        return self._atoms | self._unreadable

    def get(self, atom_id: str) -> Atom | None:
        if atom_id in self._unreadable and atom_id not in self._atoms:
            raise Refusal(self._unreadable[atom_id])
        return self._atoms.get(atom_id)

    def read_all(self) -> Contents:
        own = [problem for atom in self._atoms.values() for problem in atom.findings]
        return self._atoms, self._problems + own

    def content(self, atom: Atom) -> str:
        """Renders the body with a heading for each field."""
        _, kind, name, body = self._declarations[atom.id]
        sections = [f"# {name or atom.id} ({kind})"]
        for key, value in body.fields:
            text = value.text if isinstance(value, Text) else "\n".join(_bullets(value, ""))
            sections.append(f"## {key}\n{text}")
        return "\n\n".join(sections) + "\n"

    def _find_files(self) -> Iterator[str]:
        if os.path.isfile(self.root):
            yield os.path.realpath(self.root)
            return
        for entry in _walk(self.root, self._problems):
            if not entry_is_link(entry):
                if _is_source(entry) and not entry.is_dir():
                    yield entry.path
            elif _is_source(entry):
                self._problems.append(link_problem(entry.path))
            elif os.path.isdir(entry.path):
                self._problems.append(replace(link_problem(entry.path), severity="warning"))

    def _read_file(self, path: str) -> None:
        with reading(path):
            declarations, broken = _parse_bytes(read_bounded(path, MAX_SOURCE_BYTES, SYNTAX))
        for error, ids in broken:
            # Knowing the ids in the broken text keeps edges to them from looking missing.
            error = replace(error, file=path, nodes=tuple(ids[:1]))
            self._unreadable |= dict.fromkeys(ids, error)
            self._problems.append(error)
        if not declarations and not broken:
            message = "the file declares no atom; add one or remove the file"
            self._problems.append(Problem(SYNTAX, message, (), path, 1, 1, "warning"))
        for declaration in declarations:
            try:
                self._add(read_atom(declaration.body, path), declaration)
            except Refusal as refusal:
                self._problems += refusal.problems

    def _add(self, atom: Atom, declaration: Declaration) -> None:
        atom.set_kind(declaration.kind, declaration.place)
        for key, value in declaration.body.fields:
            if verb := verb_named(key):
                atom.edges += atom.edges_to(verb, value)
        first = self._atoms.setdefault(atom.id, atom)
        if first is atom:
            self._declarations[atom.id] = declaration
            return
        message = f"{atom.id} is also declared at {first.file}:{first.place.line}; rename one"
        duplicate = Problem("duplicate-id", message, (atom.id,), atom.file, *atom.place)
        first.problems += [duplicate, *atom.problems]
        # Its edges are still checked, so that the duplicate hides no other finding.
        first.edges += atom.edges
        first.contract += atom.contract


def _bullets(value: Items | Table, outer_margin: str) -> Iterator[str]:
    if isinstance(value, Table):
        entries = [(outer_margin, f" {key}:", inner) for key, inner in value.fields]
    else:
        nested = zip(value.items, value.levels or [0] * len(value.items), strict=True)
        entries = [(outer_margin + "  " * level, "", item) for item, level in nested]
    for margin, label, inner in entries:
        if isinstance(inner, Text):
            yield f"{margin}-{label} " + inner.text.replace("\n", f"\n{margin}  ")
        else:
            yield f"{margin}-{label}"
            yield from _bullets(inner, margin + "  ")
