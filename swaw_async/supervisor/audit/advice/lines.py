"""The lines that findings ask for, each with its place in the file that the user wrote."""

import json
import os
import posixpath
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from swaw_async.home.maps.reader import Node
from swaw_async.home.maps.task_view import TaskView
from swaw_async.home.sources.patterns import in_order_of_effect
from swaw_async.protocol.flow_values import FLOW_FILE, listed
from swaw_async.protocol.names import CORE
from swaw_async.protocol.tasks.outputs import named_table
from swaw_async.protocol.tasks.task_file import task_name
from swaw_async.protocol.text import decode_text

_MOST_REPEATED = 30


class Advice(NamedTuple):
    """`text` ends with the lines, each on one of its own."""

    text: str
    file: str
    line: int | None


def toml_text(text: str) -> str:
    """A text in TOML, in which no character is invisible."""
    spelt = json.dumps(text, ensure_ascii=False)
    return "".join(one if one.isprintable() else f"\\U{ord(one):08x}" for one in spelt)


def toml_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(toml_text, texts))}]"


def reference(source: Node, target: Node) -> str:
    """What `source` writes to name `target`."""
    name = task_name(target.id)
    is_between_tasks = source.task_view and target.task_view
    return name if is_between_tasks and not name.startswith(f"{CORE}/") else target.id


def _as_written(node: Node) -> str | Mapping[str, Any]:
    if node.task_view:
        return node.task_view.tasks.as_written(node.id)
    return tomllib.loads(decode_text(node.flow.text))


def advise(node: Node, key: str, entries: Iterable[str]) -> Advice:
    """How to add to a list of a node. A key cannot stand twice, so one that it has is repeated."""
    written, entries = _as_written(node), list(entries)
    present = None if isinstance(written, str) else written.get(key)
    holder = f"the task {task_name(node.id)}" if node.task_view else f"its {FLOW_FILE}"
    is_table = key == "outputs" and (isinstance(present, dict) or not node.task_view)
    if is_table and present is not None:
        step, lines = f"add to the table outputs of {holder}", _output_lines(entries, present)
    elif present is None:
        step, lines = f"add to {holder}", [f"{key} = {toml_list(entries)}"]
        if is_table:
            lines = [f"outputs.{line}" for line in _output_lines(entries, {})]
        if isinstance(written, str):
            step = f"write {holder} as a table, with its script as run, and add"
        elif not node.task_view and "schema" not in written:
            step, lines = f"write {holder}", ['schema = "swaw.async.flow/v1"', *lines]
        elif not node.task_view:
            step += ", above any table"
    elif len(listed(present)) > _MOST_REPEATED:
        step, lines = f"add to the list {key} of {holder}", [toml_list(entries)[1:-1]]
    else:
        # An exclusion that stands first would take the new entries away too.
        whole = dict.fromkeys((*in_order_of_effect(listed(present)), *entries))
        step, lines = f"change {key} of {holder} to", [f"{key} = {toml_list(whole)}"]
    place = node.place() if present is None else node.place(key)
    return Advice("\n  ".join([f"{step}:", *lines]), *place)


def advise_for_all_tasks(view: TaskView, key: str, entries: Iterable[str]) -> Advice:
    """How to add to a list at the top of the file of tasks."""
    present, name = view.tasks.at_the_top(key), os.path.basename(view.path)
    line = f"{key} = {toml_list(dict.fromkeys((*listed(present or ()), *entries)))}"
    if present is None:
        return Advice(f"add at the top of {name}:\n  {line}", view.path, 1)
    step = f"change {key} at the top of {name} to:\n  {line}"
    return Advice(step, view.path, view.tasks.lines.line_of((key,)))


def _output_lines(paths: list[str], present: Mapping[str, Any]) -> list[str]:
    entries: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in present]
    entries += [(posixpath.basename(path), {"collect": path}) for path in paths]
    added = ((name, one) for name, one in named_table(entries).items() if one)
    return [f"{name} = {{ collect = {toml_text(one['collect'])} }}" for name, one in added]
