"""The pattern of `each.files`: a glob in which `${name}` takes a part of a file's name."""

import fnmatch
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from swaw_async.home.sources.patterns import as_literal
from swaw_async.protocol.params import NAME, filled
from swaw_async.system.files import entry_is_link
from swaw_async.system.glob import split_pattern

_TOKEN = re.compile(
    rf"\$(?P<plain>{NAME})|\$\{{(?P<braced>{NAME})\}}|(?P<glob>\*+|\?|\[!?\]?[^]]*\])"
    r"|\{(?P<choices>[^{}$]*,[^{}$]*)\}|.",
    re.DOTALL,
)
# Each further one in a name multiplies the time that a name which does not match can take.
_MOST_OPEN_PLACES = 6
_ANY_DIRECTORIES = None


class _Part(NamedTuple):
    """One step of a path. It is a plain `name`, or has an `expression`."""

    name: str
    expression: re.Pattern[str] | None = None


class Match(NamedTuple):
    path: str
    values: dict[str, str]


def _glob_expression(glob: str) -> str:
    if glob.startswith("*"):
        return ".*"
    return fnmatch.translate(glob).removesuffix(r"\Z").removesuffix(r"\z")


def as_glob(pattern: str, given: Mapping[str, str]) -> str:
    """A pattern of `sources` that matches all that this one does."""
    return filled(pattern, lambda name: as_literal(given[name]) if name in given else "?*")


def may_lie_in(pattern: str, output: str) -> bool:
    """Whether a match could be an output or lie in it, whatever values their names get."""
    if pattern.startswith(("/", "$")):
        return True
    for part, name in zip(split_pattern(pattern), split_pattern(output), strict=False):
        if part == "**" or name.startswith("$"):
            return True
        if not (
            "$" in name or "{" in as_glob(part, {}) or fnmatch.fnmatchcase(name, as_glob(part, {}))
        ):
            return False
    return True


class FilePattern:
    """A name in `given` stands for its value. A ValueError says why the pattern is of no use."""

    def __init__(self, pattern: str, given: Mapping[str, str], passed_over: str = "") -> None:
        """`passed_over` is the real path of a directory that no wildcard enters."""
        self._given, self._passed_over = given, passed_over
        self.names: dict[str, None] = {}
        self._only_directories = pattern.endswith("/")
        self._parts: list[_Part | None] = []
        self._start = "/" if pattern.startswith("/") else ""
        for part in pattern.split("/"):
            if part not in ("", "."):
                self._parts.append(_ANY_DIRECTORIES if part == "**" else self._part(part))
        if self._parts[-1:] == [_ANY_DIRECTORIES]:
            self._parts.append(self._part("*"))
        self._only_files = pattern.endswith("**")
        first = self._parts[0] if self._parts else None
        self.is_one_path = all(part and part.expression is None for part in self._parts)
        # Every match begins with this.
        self.first_name = first.name if first and first.expression is None else ""

    def _part(self, text: str) -> _Part:
        name, pieces, seen, open_places, is_plain = "", [], set(), 0, True
        for token in _TOKEN.finditer(text):
            mentioned = token["plain"] or token["braced"]
            if mentioned in self._given or not token.lastgroup:
                literal = self._given[mentioned] if mentioned else token[0]
                name += literal
                pieces.append(re.escape(literal))
                continue
            is_plain = False
            if mentioned:
                pieces.append(f"(?P={mentioned})" if mentioned in seen else f"(?P<{mentioned}>.+)")
                seen.add(mentioned)
                self.names[mentioned] = None
            elif token["glob"]:
                pieces.append(_glob_expression(token["glob"]))
            else:
                pieces.append(f"(?:{'|'.join(map(re.escape, token['choices'].split(',')))})")
            open_places += bool(mentioned or token[0].startswith("*"))
        if open_places > _MOST_OPEN_PLACES:
            raise ValueError(f"has over {_MOST_OPEN_PLACES} names and * in one part; use fewer")
        if is_plain:
            return _Part(name)
        not_hidden = "" if text.startswith(".") else r"(?!\.)"
        return _Part(text, re.compile(not_hidden + "".join(pieces), re.DOTALL))

    def matches_in(self, root: str) -> Iterator[Match]:
        """The matches, in no order. Their paths start at `root`, unless the pattern is absolute."""
        pending: list[tuple[str, int, dict[str, str]]] = [(self._start, 0, {})]
        listed = set()
        while pending:
            path, at, values = pending.pop()
            if at == len(self._parts):
                if self._is_wanted(os.path.join(root, path)):
                    yield Match(path, values)
                continue
            part = self._parts[at]
            prefix = path if path in ("", "/") else path + "/"
            if part is not None and part.expression is None:
                pending.append((prefix + part.name, at + 1, values))
                continue
            if (path, at) in listed:  # Several `**` reach one place in many ways.
                continue
            listed.add((path, at))
            entries = self._entries(os.path.join(root, path))
            if part is _ANY_DIRECTORIES:
                pending.append((path, at + 1, values))
                inner = (one for one in entries if one.is_dir() and not entry_is_link(one))
                pending += ((prefix + one.name, at, values) for one in inner if one.name[0] != ".")
                continue
            is_last = at + 1 == len(self._parts) and not (
                self._only_directories or self._only_files
            )
            for entry in entries:
                if (more := _with_captures(part, entry.name, values)) is None:
                    continue
                if is_last:  # A link that leads nowhere is an item too, so that it is missed.
                    yield Match(prefix + entry.name, more)
                else:
                    pending.append((prefix + entry.name, at + 1, more))

    def _entries(self, directory: str) -> list[os.DirEntry[str]]:
        try:
            entries = list(os.scandir(directory))
        except (FileNotFoundError, NotADirectoryError):
            return []
        above, name = os.path.split(self._passed_over)
        others = [one for one in entries if one.name != name]
        is_above = len(others) < len(entries) and os.path.realpath(directory) == above
        return others if is_above else entries

    def _is_wanted(self, path: str) -> bool:
        if self._only_directories:
            return os.path.isdir(path)
        return os.path.isfile(path) if self._only_files else os.path.lexists(path)

    def would_match(self, path: str) -> bool:
        """Whether a relative path would be a match, if it were there."""
        return self._matches_from(path.split("/"), 0, {})

    def _matches_from(self, names: list[str], at: int, values: dict[str, str]) -> bool:
        if at == len(self._parts) or not names:
            return at == len(self._parts) and not names
        part = self._parts[at]
        if part is None:
            return any(self._matches_from(names[k:], at + 1, values) for k in range(len(names)))
        if part.expression is None:
            steps = part.name.split("/")
            is_alike = names[: len(steps)] == steps
            return is_alike and self._matches_from(names[len(steps) :], at + 1, values)
        more = _with_captures(part, names[0], values)
        return more is not None and self._matches_from(names[1:], at + 1, more)


def _with_captures(part: _Part, name: str, values: dict[str, str]) -> dict[str, str] | None:
    """The values with those of this name, or None if it does not match or contradicts them."""
    assert part.expression is not None
    found = part.expression.fullmatch(name)
    if found is None:
        return None
    captured = found.groupdict()
    if not values:
        return captured
    is_consistent = all(values.get(key, text) == text for key, text in captured.items())
    return values | captured if is_consistent else None
