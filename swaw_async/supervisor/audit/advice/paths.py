"""Turns the paths that an audit found into a few entries for a declaration."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

from swaw_async.home.sources.patterns import as_literal, is_exclusion
from swaw_async.planner.plan import PlanNode

_MOST_LISTED = 40
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_NAME = re.compile(r"\$(?=[\w{\[])")


def in_a_sentence(paths: Iterable[str]) -> list[str]:
    """In a finding, only the lines to add begin a line."""
    return [path.replace("\n", "\\n") for path in paths]


def as_pattern(text: str) -> str:
    """A pattern for just this text, but that TOML cannot hold a byte which is no Unicode."""
    # A comma means something only within braces, and those are escaped.
    literal = ",".join(map(as_literal, text.split(",")))
    return _NOT_UNICODE.sub("?", _NAME.sub("[$]", literal))


def without_exclusion_mark(pattern: str) -> str:
    return f"./{pattern}" if is_exclusion(pattern) else pattern


def for_every_item(
    found: Iterable[tuple[PlanNode, Collection[str]]], spell: Callable[[str], str]
) -> list[str]:
    """The paths of a node's instances, with `${name}` in the place of each parameter's value."""
    forms: dict[str, set[str]] = {}
    for node, paths in found:
        # One character, as in `retries = 1`, is in too many names by chance.
        values = {name: value for name, value in node.params.items() if len(value) > 1}
        values = {**node.item.values, **values} if node.item else values
        for path in paths:
            forms.setdefault(path, set()).add(_with_names(path, values, spell))
    # A path that instances with different values share holds a value only by chance.
    return sorted({min(one) if len(one) == 1 else spell(path) for path, one in forms.items()})


def _with_names(path: str, values: Mapping[str, str], spell: Callable[[str], str]) -> str:
    names = {value: name for name, value in reversed(list(values.items())) if value}
    if not names:
        return spell(path)
    any_value = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    parts = re.split(rf"(?<![^\W_])({any_value})(?![^\W_])", path)
    return "".join(f"${{{names[one]}}}" if at % 2 else spell(one) for at, one in enumerate(parts))


def fewer_patterns(patterns: Collection[str]) -> list[str]:
    """Puts directories in the place of their files, the deepest first, until few are left."""
    left = set(patterns)
    for depth in range(max((one.count("/") for one in left), default=0), -1, -1):
        wider = {one: _wider(one, depth) for one in left if one.count("/") >= depth}
        for entry, count in Counter(wider.values()).most_common():
            if count > 1 and len(left) > _MOST_LISTED:
                left = {one for one in left if wider.get(one) != entry} | {entry}
    return sorted(left)


def _wider(pattern: str, depth: int) -> str:
    if depth:
        return "/".join(pattern.split("/")[:depth])
    ending = posixpath.splitext(pattern)[1]
    is_plain_file = ending and "/" not in pattern and not pattern.startswith(".")
    return f"*{ending}" if is_plain_file else pattern
