"""Keeps files that an earlier Run left in the project from passing for today's items."""

import contextlib
import os
import posixpath
from collections.abc import Iterable

from swaw_async.planner.plan import Item, PlanNode
from swaw_async.protocol.each.sheets import INVALID_ITEMS
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.events import NOT_WRITTEN
from swaw_async.protocol.names import ancestors, is_within

# A file's times come from a coarser clock than the Run's.
_CLOCK_LAG_MS = 20


def _relative(item: Item, root: str) -> str:
    return (item.path or "").removeprefix(os.path.join(root, "")).replace(os.sep, "/")


def only_those_made(items: list[Item], project: str, instances: Iterable[PlanNode]) -> list[Item]:
    """Where instances make the files, the file of an item that has since gone is no item."""
    outputs = (one for node in instances for one in node.contract.outputs.values())
    made = {posixpath.normpath(one.collect) for one in outputs if one.collect}

    def is_made(item: Item) -> bool:
        path = _relative(item, project)
        return path in made or not made.isdisjoint(ancestors(path))

    # If they make none of them, the pattern is about other files.
    return list(filter(is_made, items)) or items


def refuse_unwritten(items: list[Item], root: str, prefix: str, maker: str, limit: str) -> None:
    """`limit` says what the maker did with an output. `prefix` is the project's name for `root`."""
    if not limit.startswith(NOT_WRITTEN):
        return
    unwritten = limit.removeprefix(NOT_WRITTEN).strip()
    for item in items:
        path = posixpath.normpath(posixpath.join(prefix, _relative(item, root)))
        if is_within(path, unwritten) or is_within(unwritten, path):
            cause = f"{maker} did not write {quoted(unwritten)}, so it may be left from earlier"
            step = "have its script remove the old files first, or touch those that it keeps"
            raise refuse(INVALID_ITEMS, f"{cause}; {step}")


def older_files_notice(items: list[Item], project: str, maker: str, began_ms: int) -> str | None:
    """For a maker that does not declare these files, and so may keep older ones on purpose."""
    older = []
    for item in items:
        with contextlib.suppress(OSError):
            if item.path and os.stat(item.path).st_ctime * 1000 < began_ms - _CLOCK_LAG_MS:
                older.append(_relative(item, project))
    if not 0 < len(older) < len(items):
        return None
    cause = f"{len(older):,} of {len(items):,} items, such as {quoted(older[0])}, were there"
    return f"{cause} before {maker} ran; if they are left from earlier, have it remove them first"
