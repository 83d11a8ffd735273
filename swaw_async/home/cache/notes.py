"""What the cache remembers of each node, beside its results. A lost note costs at most a rerun."""

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping

from swaw_async.home.cache.database import make_cache_directory
from swaw_async.home.layout import Layout
from swaw_async.system.files import O_BINARY, write_atomically

_SCHEMA = "swaw.async.cache-note/v1"
_UNREADABLE = (OSError, ValueError, TypeError, RecursionError)


class NodeNotes:
    """One kind of note: for each node, a table of texts under a short label."""

    def __init__(self, layout: Layout, kind: str) -> None:
        self._layout, self._kind = layout, kind
        self._directory = layout.path("cache", kind)

    def _path(self, node_id: str) -> str:
        return self._directory + os.sep + hashlib.sha256(node_id.encode()).hexdigest()[:32]

    def has_label(self, node_id: str, label: str) -> bool:
        """Whether the note has this label. It reads no more than that."""
        wanted = f"{_SCHEMA} {label}\n".encode()
        try:
            descriptor = os.open(self._path(node_id), os.O_RDONLY | O_BINARY)
            try:
                return os.read(descriptor, len(wanted)) == wanted
            finally:
                os.close(descriptor)
        except OSError:
            return False

    def read(self, node_id: str) -> dict[str, str]:
        with contextlib.suppress(*_UNREADABLE), open(self._path(node_id), "rb") as file:
            if file.readline().startswith(_SCHEMA.encode()):
                return dict(json.load(file))
        return {}

    def write(self, node_id: str, label: str, table: Mapping[str, str]) -> None:
        with contextlib.suppress(OSError):
            make_cache_directory(self._layout, self._kind)
            raw = f"{_SCHEMA} {label}\n{json.dumps(table)}".encode()
            write_atomically(self._path(node_id), raw, sync=False)


def latest_facts(layout: Layout) -> NodeNotes:
    """What each node's last fingerprint was made of, to say what has changed since."""
    return NodeNotes(layout, "latest")


def written_files(layout: Layout) -> NodeNotes:
    """The signature of each project file that a node's attempts wrote, by its path."""
    return NodeNotes(layout, "written")
