"""What a reader of the maps knows of `swaw.toml`: which nodes are tasks, and what they hold."""

from collections.abc import Collection
from typing import NamedTuple

from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.names import IGNORE_FILE
from swaw_async.protocol.tasks.task_file import TaskFile


class OutOfLine(Refusal):
    """A task's node is not as its task says, so the map must be written again."""


class TaskView(NamedTuple):
    path: str
    tasks: TaskFile

    def check_absence(self, node_id: str) -> None:
        self._expect(
            node_id, node_id not in self.tasks.nodes and node_id not in self.tasks.children
        )

    def check_files(self, node_id: str, files: Collection[str]) -> None:
        if self.tasks.owner_of(node_id) is not None:
            names = self.tasks.nodes.get(node_id, {}).keys() - {IGNORE_FILE}
            self._expect(node_id, names == set(files))

    def check_children(self, node_id: str, children: Collection[str]) -> None:
        wanted = self.tasks.children.get(node_id, set())
        may_hold_more = self.tasks.owner_of(node_id) is None
        self._expect(
            node_id, wanted.issubset(children) if may_hold_more else wanted == set(children)
        )

    def check_file(self, node_id: str, name: str, content: bytes) -> None:
        if files := self.tasks.nodes.get(node_id):
            self._expect(node_id, files.get(name) == content)

    def _expect(self, node_id: str, holds: bool) -> None:
        if not holds:
            message = f"another program changed the node {node_id} during this call; call again"
            raise OutOfLine(Problem("io", message, (node_id,), self.path))
