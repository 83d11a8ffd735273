"""Notices when two nodes of a Run work on overlapping `collect` paths at the same time."""

from collections.abc import Collection

from swaw_async.protocol.names import is_within


class ProjectWriters:
    """Neither of two such nodes can tell which of the new files are its own."""

    def __init__(self) -> None:
        self._paths: dict[str, Collection[str]] = {}
        self._overlapped: set[str] = set()

    def begin(self, node_id: str, paths: Collection[str]) -> None:
        for other, others in self._paths.items():
            if any(is_within(a, b) or is_within(b, a) for a in paths for b in others):
                self._overlapped |= {node_id, other}
        self._paths[node_id] = paths

    def was_alone(self, node_id: str) -> bool:
        return node_id not in self._overlapped

    def end(self, node_id: str) -> None:
        del self._paths[node_id]
        self._overlapped.discard(node_id)
