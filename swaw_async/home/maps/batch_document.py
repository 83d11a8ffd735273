"""The format of a batch's record, and how packing keeps its digests right."""

import functools
import json
import shlex
from typing import Annotated, Literal

from pydantic import Field

from swaw_async.home.maps.listing import BATCH_FILE
from swaw_async.home.maps.subtrees import Nodes, subtree_digest
from swaw_async.protocol.documents import Document, checked_by, parse_json
from swaw_async.protocol.names import ancestors, id_fault, segment_fault
from swaw_async.protocol.rewriting import moved_id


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
