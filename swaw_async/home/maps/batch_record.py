"""What `swaw skill expand` made beneath a node, kept in a hidden file there."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from swaw_async.home.maps.listing import BATCH_FILE, FILE_LIMITS
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.maps.subtrees import read_nodes, subtree_digest
from swaw_async.home.reading import read_bounded
from swaw_async.home.spaces.resources import ResourceView
from swaw_async.protocol.errors import Problem, Refusal

if TYPE_CHECKING:
    from swaw_async.home.maps.batch_document import BatchRecord

ITEM = "item"


def read_record(node: Node) -> "BatchRecord | None":
    if BATCH_FILE not in node.files:
        return None
    # These import pydantic, which a call without a batch may not need.
    from swaw_async.home.maps.batch_document import BatchRecord
    from swaw_async.protocol.documents import parse_json

    path = node.file(BATCH_FILE)
    try:
        return parse_json(read_bounded(path, FILE_LIMITS[BATCH_FILE]), BatchRecord)
    except Refusal as refusal:
        raise refusal.at(path, node.id) from None


def batches_above(nodes: Iterable[Node]) -> tuple[Node, ...]:
    """The nodes that hold a batch's record, at or above these."""
    seen: set[str] = set()
    batches = []
    for start in nodes:
        node: Node | None = start
        while node and node.id not in seen:
            seen.add(node.id)
            if BATCH_FILE in node.files:
                batches.append(node)
            node = node.parent
    return tuple(batches)


def batch_warnings(maps: SkillMaps, view: ResourceView, batches: Iterable[Node]) -> list[Problem]:
    """Warns of each of these batches that is stale."""
    return [
        Problem("stale-batch", message, (node.id,), node.file(BATCH_FILE), severity="warning")
        for node in batches
        if (message := _staleness(maps, view, node))
    ]


def _staleness(maps: SkillMaps, view: ResourceView, node: Node) -> str | None:
    try:
        record = read_record(node)
        if record is None:
            return None
        now = set(view.matches(record.space, record.pattern))
        # The map is read apart, since a broken template is no reason to refuse the plan.
        apart = SkillMaps(maps.layout)
        template = read_nodes(apart.walk(apart.require(record.template)))
    except (Refusal, OSError) as error:
        cause = error.problems[0].message if isinstance(error, Refusal) else str(error)
        return f"cannot tell whether the batch {node.id} is up to date: {cause}"
    then = {copy.item for copy in record.copies.values()}
    matches = []
    for what, paths in (("new", now - then), ("gone", then - now)):
        if paths:
            more = ", ..." if len(paths) > 1 else ""
            matches.append(f"{len(paths)} {what} ({os.path.basename(min(paths))}{more})")
    changes = [f"its matches changed: {', '.join(matches)}"] if matches else []
    if subtree_digest(template, record.template, template) != record.template_digest:
        changes.append(f"its template {record.template} changed")
    if not changes:
        return None
    step = f"run `{record.command(node.id)}`"
    return f"the batch {node.id} is out of date, as {' and '.join(changes)}; {step}"
