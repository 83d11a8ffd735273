"""Finds the paths that a glob matches within one directory, such as a space."""

import fnmatch
import os
from collections.abc import Callable, Iterator, Sequence

from swaw_async.system.files import entry_is_link, is_inside, under


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def split_pattern(pattern: str) -> list[str]:
    return [part for part in pattern.split("/") if part not in ("", ".")]


def matching_paths(root: str, parts: Sequence[str], wanted: Callable[[str], bool]) -> Iterator[str]:
    """The matches, relative to `root`, whose full path is `wanted`. They come in no order.

    `**` is any number of directories, and follows no link. Other parts match a link only if it
    leads inside `root`. Wildcards pass over hidden names, as in a shell.
    """
    # A step is a path, and the number of parts that it has matched.
    pending = [("", 0)]
    seen = set()
    while pending:
        step = pending.pop()
        if step in seen:  # Several `**` would reach one step in very many ways.
            continue
        seen.add(step)
        relative, at = step
        path = under(root, relative)
        if at == len(parts):
            if wanted(path):
                yield relative
            continue
        try:
            entries = list(os.scandir(path))
        except (FileNotFoundError, NotADirectoryError):
            continue
        part, is_last = parts[at], at + 1 == len(parts)
        prefix = f"{relative}/" if relative else ""
        if part == "**":
            pending.append((relative, at + 1))
        for entry in entries:
            if not _name_matches(entry.name, part):
                continue
            if part == "**":
                if not entry_is_link(entry) and entry.is_dir():
                    pending.append((prefix + entry.name, at))
            elif entry_is_link(entry) and not is_inside(root, entry.path):
                continue
            elif is_last or os.path.isdir(entry.path):
                pending.append((prefix + entry.name, at + 1))


def _name_matches(name: str, part: str) -> bool:
    if name.startswith(".") and not part.startswith("."):
        return False
    return part in ("**", name) or fnmatch.fnmatchcase(name, part)  # `[id]` may be a real name.
