"""Says which `swaw.toml` a map is in line with, and which nodes were written for it.

The file has two lines of JSON. Every call reads the first, so the list of nodes is the second.
"""

import contextlib
import json
import os
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.protocol.names import id_fault
from swaw_async.system.files import read_while_replaced, write_atomically

_SCHEMA = "swaw.async.task-nodes/v1"
_UNUSABLE = (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError)


class TaskRecord(NamedTuple):
    """While the map is being changed, `digest` is empty. `token` is new at each change."""

    digest: str
    token: str


def record_path(layout: Layout) -> str:
    return os.path.join(layout.scratch, f"tasks-{layout.user}.jsonl")


def read_task_record(layout: Layout) -> TaskRecord | None:
    def first_line() -> bytes:
        with open(record_path(layout), "rb") as file:
            return file.readline()

    try:
        stored = json.loads(read_while_replaced(first_line))
        return (
            TaskRecord(stored["digest"], stored["token"]) if stored["schema"] == _SCHEMA else None
        )
    except (FileNotFoundError, NotADirectoryError):
        return None
    except _UNUSABLE:  # A power cut may leave it empty, and its nodes must still be removed.
        return TaskRecord("", "")


def recorded_nodes(layout: Layout) -> list[str] | None:
    """The ids of the written nodes. Without a whole record, only their own marks tell."""
    with contextlib.suppress(*_UNUSABLE), open(record_path(layout), "rb") as file:
        _, listed = file
        return [one for one in json.loads(listed) if isinstance(one, str) and not id_fault(one)]
    return None


def write_task_record(layout: Layout, digest: str, nodes: list[str]) -> None:
    head = {"schema": _SCHEMA, **TaskRecord(digest, os.urandom(8).hex())._asdict()}
    text = f"{json.dumps(head)}\n{json.dumps(nodes)}\n"
    write_atomically(record_path(layout), text.encode(), sync=False)
