"""Parts of a skill map held in memory, to be changed and written elsewhere."""

import hashlib
import os
from collections.abc import Iterable, Mapping

from swaw_async.home.maps.listing import BATCH_FILE, FILE_LIMITS, FILE_SPELLINGS
from swaw_async.home.maps.reader import Node
from swaw_async.home.reading import read_bounded
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.tasks.marks import unmarked
from swaw_async.system.files import under, write_new

# The files of each node, by its id.
Nodes = dict[str, dict[str, bytes]]


def check_destination(node_id: str) -> None:
    if clash := FILE_SPELLINGS.keys() & node_id.split("/"):
        message = f"{min(clash)} names a file of a node, not a node; choose another --at"
        raise refuse("invalid-name", message, node_id)


def read_nodes(nodes: Iterable[Node]) -> Nodes:
    """The nodes' files. Those of a task lose their marks, since a copy is no task."""
    found = {}
    for node in nodes:
        files = {name: read_bounded(node.file(name), FILE_LIMITS[name]) for name in node.files}
        found[node.id] = unmarked(node.id, files)
    return found


def write_nodes(map_root: str, nodes: Nodes) -> None:
    for node_id, files in nodes.items():
        directory = under(map_root, node_id)
        os.makedirs(directory, exist_ok=True)
        for name, content in files.items():
            write_new(os.path.join(directory, name), content)


def subtree_digest(nodes: Nodes, root: str, ids: Iterable[str]) -> str:
    """A digest of those nodes' files, by their paths from `root`. Batch records do not count."""
    files = {}
    for node_id in ids:
        for name, content in nodes[node_id].items():
            if name != BATCH_FILE:
                files[f"{node_id}/{name}"[len(root) + 1 :]] = content
    return digest_of_files(files)


def digest_of_files(files: Mapping[str, bytes]) -> str:
    """A digest that survives git, which may change line ends and drops empty directories."""
    digest = hashlib.sha256()
    for path, content in sorted(files.items()):
        digest.update(os.fsencode(path) + b"\0")
        digest.update(hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
    return digest.hexdigest()[:32]
