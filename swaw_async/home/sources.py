"""The project files that a node's `sources` name."""

import os
from collections.abc import Iterator

from swaw_async.home.layout import Layout
from swaw_async.system.glob import matching_paths, split_pattern


def matching_sources(layout: Layout, pattern: str) -> Iterator[str]:
    """Files, relative to the project. A directory stands for every file beneath it.

    The DataHome is left out, since its Runs would change the result of every Run.
    """
    parts = split_pattern(pattern)
    ends_in_stars = parts[-1:] == ["**"]
    if ends_in_stars:
        parts.pop()

    def is_source(name: str) -> bool:
        return not name.startswith(".") if ends_in_stars else name not in (".git", "__pycache__")

    return matching_paths(
        layout.project, parts, os.path.isfile, excluded=[layout.root], beneath=is_source
    )
