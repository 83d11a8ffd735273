"""A `swaw.toml` once it is read: the files of its nodes, and the lines that they come from."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from swaw_async.protocol.names import CORE, ancestors
from swaw_async.protocol.toml_lines import KeyLines, KeyPath

TASKS_LIMIT = 1024 * 1024
# The keys of a task that a key of its node's `flow.toml` may come from.
_WRITTEN_AS = {"steps": ("steps", "requires"), "requires": ("requires", "inputs")}


def id_of_task(name: str) -> str:
    return f"{CORE}/{name}"


def task_name(node_id: str) -> str:
    """What a user types for a node after `swaw run`."""
    return node_id.removeprefix(f"{CORE}/")


def _texts(value: object, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(inner, (*path, key))


class TaskFile:
    """Calls on several threads share one, so nothing may change it once it is filled."""

    def __init__(self, text: str, table: Mapping[str, Any]) -> None:
        self._text, self._table = text, table
        self._text_places: dict[KeyPath, dict[str, KeyPath]] = {}
        # The files of each task's node by their names, in the order of the tasks.
        self.nodes: dict[str, dict[str, bytes]] = {}
        # The names beneath each node that are tasks, or lead to one.
        self.children: dict[str, set[str]] = {}

    def add(self, node_id: str, files: dict[str, bytes]) -> None:
        self.nodes[node_id] = files
        for child in (node_id, *ancestors(node_id)):
            parent, _, name = child.rpartition("/")
            self.children.setdefault(parent, set()).add(name)

    def owner_of(self, node_id: str) -> str | None:
        """The task that a node is, or lies beneath."""
        return next((one for one in (node_id, *ancestors(node_id)) if one in self.nodes), None)

    def as_written(self, node_id: str) -> str | Mapping[str, Any]:
        """A task's table, or its script if it has the short form."""
        task: str | Mapping[str, Any] = self._table["tasks"][task_name(node_id)]
        return task

    def at_the_top(self, key: str) -> Any:
        return self._table.get(key)

    def script_of(self, node_id: str) -> str | None:
        task = self.as_written(node_id)
        return task if isinstance(task, str) else task.get("run")

    @functools.cached_property
    def lines(self) -> KeyLines:
        return KeyLines(self._text)

    def line_of(self, node_id: str, *keys: str, value: str | None = None) -> int | None:
        """The line behind a key of a task's `flow.toml`, or behind one of its values."""
        own: KeyPath = ("tasks", task_name(node_id))
        found = list(self._candidates(node_id, keys)) if keys else []
        if value is not None:
            for path, written in found:
                if inner := self._places_of_texts(path, written).get(value):
                    return self.lines.line_of(inner)
        return self.lines.line_of((*found[0][0], *keys[1:]) if found else own)

    def _places_of_texts(self, path: KeyPath, written: object) -> dict[str, KeyPath]:
        """Where each text first stands within a key, also by the id that it may stand for."""
        if path not in self._text_places:
            places: dict[str, KeyPath] = {}
            for inner, text in _texts(written, path):
                places.setdefault(text, inner)
                places.setdefault(id_of_task(text), inner)
            self._text_places[path] = places
        return self._text_places[path]

    def _candidates(self, node_id: str, keys: tuple[str, ...]) -> Iterator[tuple[KeyPath, Any]]:
        """Where a key is written: in the task, in a group above it, or at the top."""
        tasks = self._table.get("tasks", {})
        names = [task_name(one) for one in (node_id, *ancestors(node_id)) if one != CORE]
        scopes: list[tuple[KeyPath, Any]] = [(("tasks", one), tasks.get(one)) for one in names]
        for path, table in (*scopes, ((), self._table)):
            for key in _WRITTEN_AS.get(keys[0], keys[:1]):
                written = table.get(key) if isinstance(table, dict) else None
                lacks_the_name = isinstance(written, dict) and keys[1:] and keys[1] not in written
                if written is not None and not lacks_the_name:
                    yield (*path, key), written
