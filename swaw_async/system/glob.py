"""Finds the paths that a glob matches."""

import fnmatch
import os
from collections.abc import Callable, Collection, Iterator, Sequence

from swaw_async.system.files import entry_is_link, is_inside, under


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def split_pattern(pattern: str) -> list[str]:
    return [part for part in pattern.split("/") if part not in ("", ".")]


def matching_paths(
    root: str,
    parts: Sequence[str],
    wanted: Callable[[str], bool],
    *,
    confined: bool = False,
    excluded: Collection[str] = (),
    beneath: Callable[[str], bool] | None = None,
) -> Iterator[str]:
    """The matches, relative to `root`, whose full path is `wanted`. They come in no order.

    `**` is any number of directories. Wildcards pass over hidden names, as in a shell.
    With `beneath`, a matching directory also stands for its content, where names pass that test.

    Links are followed, but no directory is listed within itself, nor is an `excluded` one.
    A `confined` walk has other rules: `**` follows no link, and so meets no loop; other parts
    match a link only if it leads inside `root`, and a name only in its own letter case.
    """
    # A step is a path, the number of parts it has matched, and the real paths not to list.
    pending = [("", 0, frozenset(map(os.path.realpath, excluded)))]
    seen = set()
    while pending:
        step = pending.pop()
        relative, at, barred = step
        path = under(root, relative)
        prefix = f"{relative}/" if relative else ""
        part = parts[at] if at < len(parts) else None
        if part == "**":  # Several of them would reach one step in very many ways.
            if step in seen:
                continue
            seen.add(step)
        is_last = at + 1 == len(parts)
        if part is None:
            if wanted(path):
                yield relative
            if beneath is None or not os.path.isdir(path):
                continue
        elif not confined and not has_wildcard(part):
            if is_last or os.path.isdir(os.path.join(path, part)):
                pending.append((prefix + part, at + 1, barred))
            continue
        barred_within = barred
        if not confined:
            if (real := os.path.realpath(path)) in barred:
                continue
            barred_within = barred | {real}
        try:
            entries = list(os.scandir(path))
        except (FileNotFoundError, NotADirectoryError):
            continue
        if part == "**":
            pending.append((relative, at + 1, barred))
        for entry in entries:
            if part is None:
                if beneath and beneath(entry.name):
                    pending.append((prefix + entry.name, at, barred_within))
            elif not _name_matches(entry.name, part):
                continue
            elif part == "**":
                if entry_is_link(entry):
                    is_entered = not confined and os.path.isdir(entry.path)
                else:
                    is_entered = entry.is_dir()
                if is_entered:
                    pending.append((prefix + entry.name, at, barred_within))
            elif confined and entry_is_link(entry) and not is_inside(root, entry.path):
                continue
            elif is_last or os.path.isdir(entry.path):
                pending.append((prefix + entry.name, at + 1, barred_within))


def _name_matches(name: str, part: str) -> bool:
    if name.startswith(".") and not part.startswith("."):
        return False
    return part in ("**", name) or fnmatch.fnmatchcase(name, part)  # `[id]` may be a real name.
