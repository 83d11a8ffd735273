"""What `swaw skill expand` made beneath a node, kept in a hidden file there."""

import functools
import json
import os
import shlex
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from swaw_async.home.maps.listing import BATCH_FILE, FILE_LIMITS
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.maps.subtrees import Nodes, read_nodes, subtree_digest
from swaw_async.home.reading import read_bounded
from swaw_async.home.spaces.resources import ResourceView
from swaw_async.protocol.documents import Document, checked_by, parse_json
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.names import ancestors, id_fault, segment_fault
from swaw_async.protocol.rewriting import moved_id

ITEM = "item"


class BatchCopy(Document):
    """One copy of the template. `digest` covers its files as written, so an edit shows."""

    item: str
    digest: str


class BatchRecord(Document):
    format: Literal["swaw.async.batch/v1"] = Field(alias="schema")
    template: Annotated[str, checked_by(id_fault)]
    template_digest: str = Field(alias="templateDigest")
    space: str
    pattern: str
    copies: dict[Annotated[str, checked_by(segment_fault)], BatchCopy]

    def to_bytes(self) -> bytes:
        """The file's content, with one copy a line so that a diff shows what came and went."""
        head = json.dumps(self.model_dump(by_alias=True, exclude={"copies"}))[:-1]
        copies = sorted(self.copies.items())
        lines = ",\n".join(f'  "{name}": {json.dumps(copy.model_dump())}' for name, copy in copies)
        return f'{head},\n "copies": {{\n{lines}\n}}}}\n'.encode()

    def command(self, node_id: str) -> str:
        over = shlex.quote(f"{self.space}:{self.pattern}")
        return f"swaw skill expand {self.template} --over {over} --at {node_id}"


def read_record(node: Node) -> BatchRecord | None:
    if BATCH_FILE not in node.files:
        return None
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


def restamp(before: Nodes, after: Nodes, old_root: str = "", new_root: str = "") -> None:
    """Updates the records in `after`, so that what packing rewrote does not count as an edit."""
    batches = [node_id for node_id, files in before.items() if BATCH_FILE in files]
    if not batches:
        return
    beneath: dict[str, list[str]] = {}
    for node_id in before:
        for root in (node_id, *ancestors(node_id)):
            beneath.setdefault(root, []).append(node_id)
    move = functools.partial(moved_id, old_root=old_root, new_root=new_root)

    def new_digest(root: str, digest: str) -> str:
        ids = beneath.get(root, [])
        if subtree_digest(before, root, ids) != digest:
            return digest
        return subtree_digest(after, move(root), map(move, ids))

    for node_id in batches:
        record = parse_json(before[node_id][BATCH_FILE], BatchRecord)
        copies = {}
        for name, copy in record.copies.items():
            digest = new_digest(f"{node_id}/{name}", copy.digest)
            copies[name] = BatchCopy(item=copy.item, digest=digest)
        digest = new_digest(record.template, record.template_digest)
        changes = {"template": move(record.template), "template_digest": digest, "copies": copies}
        after[move(node_id)][BATCH_FILE] = record.model_copy(update=changes).to_bytes()
