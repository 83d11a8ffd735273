"""The tasks of the project's `swaw.toml`. These functions read files, so use `off_loop`."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from swaw_async.api.params import names_from_items, unconditional_planner
from swaw_async.home.layout import Layout
from swaw_async.home.maps.help import read_help
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.tasks.access import read_maps
from swaw_async.home.tasks.source import read_source, task_file_path, tasks_from
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.naming import id_of, known_id
from swaw_async.protocol.each.declaration import Each
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import Target
from swaw_async.protocol.params import Param
from swaw_async.protocol.params_schema import params_schema
from swaw_async.protocol.tasks.task_file import id_of_task, task_name

# Following each task's requirements is quadratic, so a longer list shows only their own parameters.
_MOST_TASKS_FOLLOWED = 300


class Task(NamedTuple):
    """`params` are its own and those of all that it brings into a Run."""

    name: str
    id: str
    help: str | None
    script: str | None
    members: list[list[str]]
    params: Mapping[str, Param]
    each: Each | None = None

    def to_json(self) -> dict[str, Any]:
        params = {name: param.to_json() for name, param in self.params.items()}
        shown = {"name": self.name, "id": self.id, "help": self.help, "run": self.script}
        each = {"each": self.each.to_json()} if self.each else {}
        return {**shown, "steps": self.members, "params": params, **each}


def list_tasks(layout: Layout) -> list[Task] | None:
    """The tasks in the file's order, or None if there is no such file. Nothing is run."""

    def read(maps: SkillMaps) -> list[Task] | None:
        if maps.task_view is None:
            return None
        nodes = [maps.require(one) for one in maps.task_view.tasks.nodes]
        if len(nodes) <= _MOST_TASKS_FOLLOWED:
            return [_task(maps, node, _params_of(maps, node)) for node in nodes]
        inheritance = Inheritance(maps)
        return [_task(maps, node, inheritance.settings(node).params) for node in nodes]

    return read_maps(layout, read)


def task_names(layout: Layout) -> list[str] | None:
    """The names alone, or None if there is no such file."""
    view = read_maps(layout, lambda maps: maps.task_view)
    return list(map(task_name, view.tasks.nodes)) if view else None


def describe_tasks(layout: Layout, names: Sequence[str]) -> list[Task]:
    """What `swaw run` would take these names for. Each may be any node."""

    def read(maps: SkillMaps) -> list[Task]:
        nodes = [maps.require(id_of(maps, name)) for name in names]
        return [_task(maps, node, _params_of(maps, node)) for node in nodes]

    return read_maps(layout, read)


def declared_params(layout: Layout, words: Sequence[str]) -> dict[str, Param]:
    """The parameters of a Run of those of these words that name a node."""

    def read(maps: SkillMaps) -> dict[str, Param]:
        params: dict[str, Param] = {}
        for node_id in filter(None, (known_id(maps, word) for word in words)):
            params = _params_of(maps, maps.require(node_id)) | params
        return params

    return read_maps(layout, read)


def params_of_task(layout: Layout, node_id: str) -> dict[str, Any] | None:
    """The declarations that a task's Run has, as JSON.

    Any other node gives None, since what it brings in may be a whole huge map.
    """

    def read(maps: SkillMaps) -> dict[str, Any] | None:
        if maps.task_view is None or node_id not in maps.task_view.tasks.nodes:
            return None
        params = _params_of(maps, maps.require(node_id))
        return {name: param.to_json() for name, param in params.items()}

    return read_maps(layout, read)


def schema_of_params(maps: SkillMaps, node: Node) -> dict[str, Any]:
    """The values that a call of the node takes, as JSON Schema.

    For a task or a category those are of all that it brings into a Run, unless that is very much.
    """
    problems, inheritance = list(maps.problems), Inheritance(maps)
    nodes = [node]
    if node.task_view or (not node.callable and node.parent and _is_small(maps, node)):
        with contextlib.suppress(Refusal):
            nodes = _callables_of(maps, node) or nodes
    params: dict[str, Param] = {}
    from_items: set[str] = set()
    for one in nodes:
        params = dict(inheritance.settings(one).params) | params
        from_items.update(names_from_items(inheritance, one))
    maps.problems[:] = problems  # What is wrong with the others is for a plan to say.
    return params_schema(params, from_items)


def _is_small(maps: SkillMaps, category: Node) -> bool:
    count = 0
    for node in maps.walk(category):
        if (count := count + len(node.children)) > _MOST_TASKS_FOLLOWED:
            return False
    return True


def is_task(layout: Layout, name: str) -> bool:
    """Whether `swaw.toml` has this task. It writes nothing, and a broken file has none."""
    with contextlib.suppress(Refusal, OSError):
        raw = read_source(layout)
        if raw is not None and name.encode() in raw:
            return id_of_task(name) in tasks_from(raw, task_file_path(layout)).nodes
    return False


def _task(maps: SkillMaps, node: Node, params: Mapping[str, Param]) -> Task:
    script = node.task_view.tasks.script_of(node.id) if node.task_view else None
    members = [list(map(task_name, stage)) for stage in node.flow.steps]
    if not (node.callable or members):
        members = [[task_name(one.id) for one in maps.walk(node) if one.callable]]
    text = read_help(maps, node)
    name, each = task_name(node.id), node.flow.each
    return Task(name, node.id, text and text.strip(), script, members, params, each)


def _callables_of(maps: SkillMaps, node: Node) -> list[Node]:
    planner = unconditional_planner(maps, Target(node.id, "tree"), (node.id,))
    planner.participants.gather([node])
    return list(planner.participants.callables.values())


def _params_of(maps: SkillMaps, node: Node) -> dict[str, Param]:
    params: dict[str, Param] = {}
    inheritance = Inheritance(maps)
    for participant in _callables_of(maps, node):
        for name, param in inheritance.settings(participant).params.items():
            params.setdefault(name, param)
    return params
