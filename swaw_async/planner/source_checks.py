"""Finds the patterns of `sources` that are not valid, or that match no file."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from swaw_async.home.layout import Layout
from swaw_async.home.sources.patterns import (
    MOST_ALTERNATIVES,
    alternatives,
    in_order_of_effect,
    is_exclusion,
    source_patterns,
)
from swaw_async.home.sources.walk import Barred, Walk
from swaw_async.protocol.errors import quoted
from swaw_async.protocol.names import relative_path_fault
from swaw_async.protocol.settings import Contract
from swaw_async.system.files import under
from swaw_async.system.glob import has_wildcard

_PLAIN_DEPTH = 8
_MOST_WALKS = 32
# Each name that a walk meets may be compared with every one of them.
_MOST_PATTERNS = 10_000


def unmatched_sources(layout: Layout, contract: Contract) -> list[str]:
    """Each of a few patterns gets a walk of its own, which ends at the first match."""

    def walk_for(patterns: tuple[str, ...]) -> Walk:
        barred = Barred(os.path.realpath(layout.root)).with_outputs(layout.project, contract)
        return Walk(layout.project, source_patterns(patterns), barred)

    ranked = in_order_of_effect(contract.sources)
    if len(ranked) > _MOST_WALKS:
        matched = walk_for(contract.sources).complete().matched
        return [one for one in ranked if not (is_exclusion(one) or one in matched)]
    exclusions: tuple[str, ...] = ()
    unmatched = []
    for pattern in reversed(ranked):
        if is_exclusion(pattern):
            exclusions += (pattern,)
            continue
        is_found = not exclusions and _plainly_names_a_file(layout.project, pattern)
        if not (is_found or walk_for((pattern, *exclusions)).finds_any()):
            unmatched.append(pattern)
    return unmatched[::-1]


def _plainly_names_a_file(project: str, pattern: str) -> bool:
    """Whether a pattern is the path of a file, or leads straight down to one. This saves a walk.

    Should that file be no source after all, the node itself finds that nothing matches.
    """
    path = under(project, pattern)
    with contextlib.suppress(OSError, StopIteration):
        for _ in range(_PLAIN_DEPTH):
            if os.path.isfile(path):
                return True
            with os.scandir(path) as entries:
                path = next(one.path for one in entries if one.name[0] not in "._")
    return False


def no_match_message(pattern: str, contract: Contract, project: str) -> str:
    left_out = []
    if any(map(is_exclusion, contract.sources)):
        left_out.append("what `!` excludes")
    if any(output.collect for output in contract.outputs.values()):
        left_out.append("the node's own outputs")
    apart = f", apart from {' and '.join(left_out)}" if left_out else ""
    return f"sources {quoted(pattern)} matches no file in {project}{apart}; correct or remove it"


def faults_in(sources: Sequence[str], key: str = "sources") -> Iterator[tuple[str, str]]:
    """The code and the message of each problem with these patterns."""
    count = 0
    for pattern in sources:
        try:
            expanded = _checked_alternatives(pattern)
        except ValueError as error:
            yield "invalid-path", f"{key} {quoted(pattern)} is not valid: {error}"
            count += MOST_ALTERNATIVES if "{" in pattern else 0
        else:
            count += len(expanded) if len(expanded) > 1 or has_wildcard(pattern) else 0
        if count > _MOST_PATTERNS:
            cause = f"{key} has over {_MOST_PATTERNS:,} patterns with wildcards or from braces"
            yield "too-large", f"{cause}; name their directories, or use wider wildcards"
            return


def _checked_alternatives(pattern: str) -> list[str]:
    if not (written := pattern.removeprefix("!")):
        raise ValueError("it is empty; write a pattern")
    expanded = [written] if relative_path_fault(written) else alternatives(pattern)
    if fault := next(filter(None, map(relative_path_fault, expanded)), None):
        raise ValueError(fault)
    return expanded
