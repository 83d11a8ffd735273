"""Says which `swaw.toml` a map is in line with, and which nodes were written for it."""

import contextlib
import json
import os
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.protocol.names import id_fault
from swaw_async.system.files import write_atomically

_SCHEMA = "swaw.async.task-nodes/v1"


class TaskRecord(NamedTuple):
    """While the map is being changed, `digest` is empty. `token` is new at each change."""

    digest: str
    token: str
    nodes: list[str]

    def usable_nodes(self) -> list[str]:
        return [one for one in self.nodes if isinstance(one, str) and not id_fault(one)]


def record_path(layout: Layout) -> str:
    return os.path.join(layout.scratch, f"tasks-{layout.user}.json")


def read_task_record(layout: Layout) -> TaskRecord | None:
    """The record. Without one, or with a damaged one, the nodes' own marks tell the same."""
    unusable = (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError)
    with contextlib.suppress(*unusable), open(record_path(layout), "rb", buffering=0) as file:
        stored = json.loads(file.read())
        if stored["schema"] == _SCHEMA:
            return TaskRecord(stored["digest"], stored["token"], list(stored["nodes"]))
    return None


def write_task_record(layout: Layout, digest: str, nodes: list[str]) -> None:
    record = TaskRecord(digest, os.urandom(8).hex(), nodes)
    document = {"schema": _SCHEMA, **record._asdict()}
    write_atomically(record_path(layout), json.dumps(document).encode(), sync=False)
