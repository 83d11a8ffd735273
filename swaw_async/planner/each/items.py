"""Reads the items of one `each`: its matrix, times its files or rows."""

import itertools
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node
from swaw_async.home.reading import read_bounded
from swaw_async.home.sources.patterns import as_literal
from swaw_async.home.spaces.resources import ResourceView, path_within
from swaw_async.planner.each.exclusions import Exclusions
from swaw_async.planner.each.file_pattern import FilePattern, as_glob
from swaw_async.planner.params.item_names import FILE
from swaw_async.planner.plan import Item, Matched
from swaw_async.protocol.each.declaration import MOST_INSTANCES
from swaw_async.protocol.each.ids import instance_name
from swaw_async.protocol.each.sheets import INVALID_ITEMS, SHEET_LIMIT, parameter_name, parse_sheet
from swaw_async.protocol.errors import Refusal, did_you_mean, io_refusal, quoted, refuse
from swaw_async.protocol.natural_order import natural_key
from swaw_async.protocol.params import filled, name_fault, names_in
from swaw_async.protocol.wording import some_of


class _Entry(NamedTuple):
    """A file or a row. `place` names it in a message."""

    values: dict[str, str]
    place: str
    path: str | None = None
    line: int | None = None

    @property
    def match(self) -> tuple[Matched, ...]:
        return () if self.path is None else (Matched(self.place, self.path),)


def _folded(value: str) -> str:
    """The value as a file system that ignores case and Unicode form compares it."""
    return (value if value.isascii() else unicodedata.normalize("NFC", value)).lower()


def _absolute(start: str, path: str) -> str:
    """As `os.path.join`, in a third of its time for the usual path."""
    return start + path if os.sep == "/" and path[0] != "/" else os.path.join(start, path)


class ItemReader:
    """Whatever is wrong is a Refusal that names the place."""

    def __init__(
        self, layout: Layout, view: ResourceView, owner: Node, given: Mapping[str, str]
    ) -> None:
        """`given` has the values that are filled into `files` and `rows`."""
        assert owner.flow.each is not None
        self._layout, self._view, self._owner, self._given = layout, view, owner, given
        self._each = owner.flow.each
        # These are known once the items have been read.
        self.names: list[str] = list(self._each.matrix)
        self.headings: Mapping[str, str] = {}
        self.pattern: FilePattern | None = None
        self.sheet_path: str | None = None
        # Patterns as in `sources`, of the project's files whose change may change the items.
        self.globs: list[str] = []
        self._key: list[str] = []

    def refusal(self, code: str, message: str, key: str) -> Refusal:
        return Refusal(self._owner.problem(code, message, *filter(None, ("each", key))))

    def read(self, artifact: str | None = None) -> list[Item]:
        """`artifact` is the path of `each.output`."""
        each = self._each
        try:
            root = artifact or (self._view.root(each.space) if each.space else self._layout.project)
            if each.files is not None:
                entries = self._files(root, each.files)
            elif each.rows is not None:
                entries = self._rows(root, filled(each.rows, self._given.get))
            else:
                entries = [_Entry({}, "")]
        except OSError as error:
            raise io_refusal(error) from None
        except Refusal as refusal:
            first = refusal.problems[0]
            raise (refusal if first.file else self.refusal(first.code, first.message, "")) from None
        self._check_keys(entries)
        items = self._without_excluded(self._multiplied(entries))
        names = Counter([item.name for item in items])
        if len(names) < len(items):
            message = f"two items would both be called @{names.most_common(1)[0][0]}; rename one"
            raise self.refusal(INVALID_ITEMS, message, "")
        return items

    def why_none(self, root: str) -> Refusal:
        """For an `each` that is read before the Run, no items are an error."""
        each = self._each
        later = "if a task makes them, name it in each.from"
        if each.exclude and self.names == list(each.matrix):
            return self.refusal(
                "no-items", f"exclude leaves {root} no items; correct it", "exclude"
            )
        but = ", apart from what exclude names" if each.exclude else ""
        if self.sheet_path is not None:
            message = f"the sheet has no rows beneath its header{but}, so {root} has no items"
            return refuse("no-items", f"{message}; add one", root, file=self.sheet_path)
        pattern = filled(each.files or "", self._given.get)
        where = f"the space {each.space}" if each.space else self._layout.project
        message = (
            f"each.files {quoted(pattern)} matches nothing in {where}{but}; correct it, or {later}"
        )
        return self.refusal("no-items", message, "files")

    @property
    def is_in_the_project(self) -> bool:
        return not (self._each.space or self._each.output)

    def _add_names(self, names: Sequence[str], key: str) -> None:
        for name in names:
            if name in self.names:
                message = f"{name} is in both each.matrix and each.{key}; rename one"
                raise self.refusal(INVALID_ITEMS, message, key)
            if fault := name_fault(name):
                raise self.refusal(INVALID_ITEMS, f"${name} in each.{key}: {fault}", key)
        self.names += names

    def _files(self, root: str, written: str) -> list[_Entry]:
        if not self.is_in_the_project:
            path_within(root, filled(written, self._given.get))
        if self._each.output:
            self._check_artifact(root, written)
        try:
            home = os.path.realpath(self._layout.root)
            self.pattern = pattern = FilePattern(written, self._given, passed_over=home)
        except ValueError as error:
            raise self.refusal(INVALID_ITEMS, f"each.files {error}", "files") from None
        if self.is_in_the_project:
            self.globs.append(as_glob(written, self._given))
        if pattern.is_one_path and (given := names_in(written)):
            cause = f"each.files is one path, as ${given[0]} has a value and so matches nothing"
            raise self.refusal(INVALID_ITEMS, f"{cause}; remove that parameter's default", "files")
        self._key = list(pattern.names) or [FILE]
        self._add_names(self._key, "files")
        matches = list(itertools.islice(pattern.matches_in(root), MOST_INSTANCES + 1))
        self._check_count(len(matches))
        if not matches and (braced := re.search(r"(?<!\$)\{(\w+)\}", written)):
            message = (
                f"each.files {quoted(written)} matches nothing; write ${braced[0]} for {braced[0]}"
            )
            raise self.refusal(INVALID_ITEMS, message, "files")
        # So a gather puts the pieces of a split back in order.
        matches.sort(key=lambda match: natural_key(match.path))
        space, start = self._each.space, os.path.join(root, "")
        return [
            _Entry(
                values or {FILE: path},
                path,
                self._view.locate(space, path) if space else _absolute(start, path),
            )
            for path, values in matches
        ]

    def _check_artifact(self, root: str, written: str) -> None:
        """Either mistake would give no items, and so pass for a success."""
        output, (first, _, rest) = self._each.output, written.partition("/")
        if not os.path.isdir(root):
            message = f"each.files needs a directory, and the output {output} is a file"
            raise self.refusal(INVALID_ITEMS, f"{message}; correct each.output", "files")
        if rest and first == os.path.basename(root) and first not in os.listdir(root):
            message = f"each.files starts inside the output {output}; write {quoted(rest)}"
            raise self.refusal(INVALID_ITEMS, message, "files")

    def _rows(self, root: str, relative: str) -> list[_Entry]:
        if self._each.space:
            path = self._view.locate(self._each.space, relative)
        elif self._each.output:
            path = root if os.path.isfile(root) else path_within(root, relative)
        else:
            path = os.path.normpath(os.path.join(root, relative))
            self.globs.append(as_literal(relative))
        if not os.path.isfile(path):
            step = "correct it, or if a task makes it, name that in each.from"
            if self._each.source:
                step = f"correct it, or have {self._each.source} write it"
            message = f"each.rows {quoted(relative)} is no file in {root}; {step}"
            raise self.refusal(INVALID_ITEMS, message, "rows")
        self.sheet_path = path
        try:
            raw = read_bounded(os.path.realpath(path), SHEET_LIMIT, INVALID_ITEMS)
            self.headings, rows = parse_sheet(raw, path)
        except Refusal as refusal:
            raise refusal.at(path, self._owner.id) from None
        self._add_names(list(self.headings), "rows")
        if rows:
            self._key = [self._column(one) for one in self._each.key] or list(self.headings)[:1]
        return [_Entry(row.values, row.place, None, row.line) for row in rows]

    def _column(self, written: str) -> str:
        name = parameter_name(written)
        if name not in self.headings:
            step = did_you_mean(name, self.headings, f"it has {some_of(list(self.headings), 20)}")
            message = f"each.key {quoted(written)} is no column of {self.sheet_path}; {step}"
            raise self.refusal(INVALID_ITEMS, message, "key")
        return name

    def _check_count(self, count: int) -> None:
        if count > MOST_INSTANCES:
            message = f"{self._owner.id} has over {MOST_INSTANCES:,} items; split the work"
            raise self.refusal("too-large", message, "")

    def _check_keys(self, entries: list[_Entry]) -> None:
        """Two keys that differ only in case would share a directory on macOS and Windows."""
        seen: dict[tuple[str, ...], _Entry] = {}
        for entry in entries if self.pattern or self.sheet_path else ():
            key = [entry.values[name] for name in self._key]
            first = seen.setdefault(tuple(map(_folded, key)), entry)
            if first is not entry or not any(key):
                raise self._key_refusal(entry, first, key)

    def _key_refusal(self, entry: _Entry, first: _Entry, key: list[str]) -> Refusal:
        shown = ", ".join(f"{n} = {quoted(one)}" for n, one in zip(self._key, key, strict=True))
        if first is entry:
            message = f"{entry.place} has no key ({shown}); fill it in, or name another in each.key"
        elif key != [first.values[name] for name in self._key]:
            cause = f"the keys of {first.place} and {entry.place} differ only in case"
            cause += f" or Unicode form ({shown})"
            message = f"{cause}, and would share a directory on some systems; rename one"
        elif self.sheet_path:
            step = "remove one, or name in each.key the columns that tell rows apart"
            message = f"{entry.place} repeats the key of {first.place} ({shown}); {step}"
        else:
            step = "write a ${name} for the part in which they differ"
            message = f"{first.place} and {entry.place} both give {shown}; {step}"
        if self.sheet_path:
            return refuse(INVALID_ITEMS, message, file=self.sheet_path, line=entry.line)
        return self.refusal(INVALID_ITEMS, message, "files")

    def _multiplied(self, entries: list[_Entry]) -> list[Item]:
        matrix, key = self._each.matrix, self._key
        if not matrix:
            return [
                Item(instance_name([one.values[name] for name in key]), one.values, one.match)
                for one in entries
            ]
        self._check_count(math.prod(map(len, matrix.values())) * len(entries))
        cells = [dict(zip(matrix, one, strict=True)) for one in itertools.product(*matrix.values())]
        if self._each.is_matrix_first:
            key = [*matrix, *key]
            pairs = [(cell | one.values, one.match) for cell in cells for one in entries]
        else:
            key = [*key, *matrix]
            pairs = [(one.values | cell, one.match) for one in entries for cell in cells]
        items = [Item(instance_name([one[n] for n in key]), one, found) for one, found in pairs]
        for name, values in matrix.items():
            lowered = list(map(_folded, values))
            if len(set(lowered)) < len(lowered):
                twice = next(
                    one for at, one in enumerate(values) if lowered.index(_folded(one)) < at
                )
                message = f"each.matrix.{name} has {quoted(twice)} twice, in some case; remove one"
                raise self.refusal(INVALID_ITEMS, message, "matrix")
        return items

    def _without_excluded(self, items: list[Item]) -> list[Item]:
        if not (items and self._each.exclude):
            return items
        matrix = {name: dict.fromkeys(values) for name, values in self._each.matrix.items()}
        for table in self._each.exclude:
            self._check_exclusion(table, matrix)
        exclusions = Exclusions(self._each.exclude)
        return [one for one in items if not exclusions.cover(one.values)]

    def _check_exclusion(
        self, table: Mapping[str, tuple[str, ...]], matrix: Mapping[str, Collection[str]]
    ) -> None:
        """A mistyped exclusion would run what it was meant to leave out."""
        for name, values in table.items():
            if name not in self.names:
                step = did_you_mean(name, self.names, f"the items have {some_of(self.names, 20)}")
                raise self.refusal(
                    INVALID_ITEMS, f"exclude names {quoted(name)}; {step}", "exclude"
                )
            listed = matrix.get(name) or set(values)
            if unknown := [one for one in values if one not in listed]:
                step = did_you_mean(unknown[0], listed, "write it as the matrix does")
                message = (
                    f"exclude has {name} = {quoted(unknown[0])}, which the matrix lacks; {step}"
                )
                raise self.refusal(INVALID_ITEMS, message, "exclude")
