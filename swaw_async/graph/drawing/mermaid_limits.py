"""Warns of a flowchart that Mermaid refuses with its default settings."""

import re

from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import counted

# The page that draws a diagram can raise these. The diagram's own text cannot.
_MAX_TEXT_SIZE = 50_000
_MAX_EDGES = 500
_find_edges = re.compile(r"^  n\d+ -\.?->", re.MULTILINE).findall


def mermaid_warnings(text: str) -> list[Problem]:
    """One warning if the text that `to_mermaid` gave passes a limit, else none."""
    size = len(text.encode("utf-16-le")) // 2  # JavaScript counts a string's UTF-16 units.
    edges = len(_find_edges(text))
    causes, settings = [], []
    if size > _MAX_TEXT_SIZE:
        causes.append(f"{size:,} characters, and Mermaid refuses over {_MAX_TEXT_SIZE:,}")
        settings.append("maxTextSize")
    if edges > _MAX_EDGES:
        count = counted(edges, "edge")
        causes.append(f"{count}, and Mermaid before version 13 refuses over {_MAX_EDGES}")
        settings.append("maxEdges")
    if not causes:
        return []
    step = f"use --format dot or svg, or raise {' and '.join(settings)} in Mermaid's configuration"
    message = f"this diagram has {'; it has '.join(causes)}; {step}"
    return [Problem("too-large", message, severity="warning")]
