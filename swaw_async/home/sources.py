"""The project files that a node's `sources` name."""

import fnmatch
import os
from collections.abc import Iterator

from swaw_async.home.layout import Layout

_WILDCARDS = frozenset("*?[")


def matching_sources(layout: Layout, pattern: str) -> Iterator[str]:
    """Files, relative to the project. A directory stands for every file beneath it.

    Wildcards pass over hidden names, as in a shell. No walk enters the DataHome, whose Runs
    would change the result of every Run, or goes round a loop of links.
    """
    parts = tuple(part for part in pattern.split("/") if part not in ("", "."))
    pending: list[tuple[str, int, frozenset[str]]] = [("", 0, frozenset())]
    data_home = os.path.realpath(layout.root)
    while pending:
        relative, at, above = pending.pop()
        path = os.path.join(layout.project, relative)
        part = parts[at] if at < len(parts) else None
        if not os.path.isdir(path):
            if parts[at:] in ((), ("**",)) and os.path.isfile(path):
                yield relative
            continue
        prefix = relative and relative + "/"
        if part and _WILDCARDS.isdisjoint(part):
            pending.append((prefix + part, at + 1, above))
            continue
        real = os.path.realpath(path)
        if real == data_home or real in above:
            continue
        if part == "**" and at + 1 < len(parts):
            pending.append((relative, at + 1, above))
        above |= {real}
        for name in os.listdir(path):
            if part is None:
                if name not in (".git", "__pycache__"):
                    pending.append((prefix + name, at, above))
            elif name.startswith(".") and not part.startswith("."):
                continue
            elif part == "**":
                pending.append((prefix + name, at, above))
            elif name == part or fnmatch.fnmatchcase(name, part):  # `[id]` may be a real name.
                pending.append((prefix + name, at + 1, above))
