"""Which node of a plan writes a path of the project."""

import posixpath
from collections.abc import Iterable

from swaw_async.planner.plan import PlanNode


class Writers:
    def __init__(self, nodes: Iterable[PlanNode]) -> None:
        self._by_output = {
            posixpath.normpath(output.collect): node.id
            for node in nodes
            if not node.skipped
            for output in node.contract.outputs.values()
            if output.collect
        }
        # Many paths share a directory.
        self._by_directory: dict[str, str | None] = {"": None}

    def __bool__(self) -> bool:
        return bool(self._by_output)

    def of(self, path: str) -> str | None:
        """The node whose output is, or holds, this normalised path."""
        unknown = []
        while path not in self._by_output and path not in self._by_directory:
            unknown.append(path := path.rpartition("/")[0])
        writer = self._by_output.get(path) or self._by_directory[path]
        self._by_directory.update(dict.fromkeys(unknown, writer))
        return writer
