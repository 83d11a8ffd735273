"""Writes and removes the nodes of tasks. It never touches a file that it did not write."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.listing import FILE_LIMITS
from swaw_async.home.reading import is_leftover, is_plain_directory
from swaw_async.home.tasks.record import (
    read_task_record,
    record_path,
    recorded_nodes,
    write_task_record,
)
from swaw_async.home.tasks.source import task_file_path
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.names import CORE, IGNORE_FILE, ancestors, is_segment
from swaw_async.protocol.tasks.marks import HELP_FILE, generated_among
from swaw_async.protocol.tasks.task_file import TaskFile, task_name
from swaw_async.system.files import entry_is_link, under, write_atomically


class _Directory(NamedTuple):
    """What a directory of the map holds now. `foreign` are the names of what swaw did not write."""

    generated: dict[str, bytes]
    foreign: list[str]
    children: set[str]


def collision(layout: Layout, tasks: TaskFile, task_id: str, other: str) -> Problem:
    """The problem with something hand-written at or beneath a task's node."""
    cause = f"the task {task_name(task_id)} is the node {task_id}, which {other} also claims"
    message = f"{cause}; rename or remove one of the two"
    return Problem("exists", message, (task_id,), task_file_path(layout), tasks.line_of(task_id))


class NodeFiles:
    """One change to the map. Whoever makes it holds the lock `map`."""

    def __init__(self, layout: Layout, tasks: TaskFile | None) -> None:
        self._layout, self._tasks = layout, tasks
        self._root = layout.path("map")
        self._wanted = tasks.nodes if tasks else {}
        self._needed = set(self._wanted).union(*map(ancestors, self._wanted), [CORE])
        self._found: dict[str, _Directory] = {}

    def bring_in_line(self, digest: str | None) -> None:
        """Readers go by the record, so they see the whole change or none of it."""
        record = read_task_record(self._layout)
        if record is None and self._tasks is None:
            return
        self._refuse_collisions()
        earlier = recorded_nodes(self._layout)
        if earlier is None:
            earlier = [node_id for node_id, _ in self._walk(CORE)]
        for node_id in earlier:
            self._read(node_id)
        changed = [
            node_id
            for node_id, found in self._found.items()
            if found.generated != self._wanted.get(node_id, {}) or self._is_left_over(node_id)
        ]
        if changed:
            write_task_record(self._layout, "", sorted({*changed, *self._wanted}))
        for node_id in sorted(changed, reverse=True):
            self._write(node_id)
        if digest is None:
            os.unlink(record_path(self._layout))
        elif changed or record is None or record.digest != digest:
            write_task_record(self._layout, digest, list(self._wanted))

    def _is_left_over(self, node_id: str) -> bool:
        """Whether a directory beneath a task is no task's. `git clean` leaves such."""
        is_beneath = self._tasks is not None and self._tasks.owner_of(node_id) is not None
        return is_beneath and node_id not in self._needed

    def _refuse_collisions(self) -> None:
        tasks, problems = self._tasks, {}
        if tasks is None:
            return
        for node_id, found in self._walk(*tasks.nodes):
            if found.foreign and (owner := tasks.owner_of(node_id)) and owner not in problems:
                path = under(self._root, f"{node_id}/{min(found.foreign)}")
                problems[owner] = collision(self._layout, tasks, owner, f"the hand-written {path}")
        if problems:
            raise Refusal(*problems.values())

    def _walk(self, *roots: str) -> Iterator[tuple[str, _Directory]]:
        pending, seen = list(roots), set(roots)
        for node_id in pending:
            found = self._read(node_id)
            yield node_id, found
            children = {f"{node_id}/{name}" for name in found.children} - seen
            seen |= children
            pending += sorted(children)

    def _read(self, node_id: str) -> _Directory:
        if node_id not in self._found:
            parent, _, name = node_id.rpartition("/")
            # Asking from the top down refuses a link anywhere on the way.
            above = self._read(parent) if parent else None
            is_listed = above is None or name in above.children or name in above.foreign
            path = under(self._root, node_id)
            entries = list(os.scandir(path)) if is_listed and is_plain_directory(path) else []
            self._found[node_id] = self._sort(node_id, entries)
        return self._found[node_id]

    def _sort(self, node_id: str, entries: Iterable[os.DirEntry[str]]) -> _Directory:
        files, others, children = {}, [], set()
        for entry in entries:
            is_real = not entry_is_link(entry)
            if is_real and entry.name in (*FILE_LIMITS, IGNORE_FILE) and entry.is_file():
                with open(entry.path, "rb") as file:
                    files[entry.name] = file.read()
            elif is_real and is_segment(entry.name) and entry.is_dir():
                children.add(entry.name)
            elif node_id not in self._needed or not is_leftover(entry):
                others.append(entry.name)
        wanted = self._wanted.get(node_id, {})
        ours = generated_among(node_id, files)
        ours.update(name for name in files if files[name] == wanted.get(name))
        generated = {name: files[name] for name in ours}
        return _Directory(generated, [*others, *files.keys() - ours], children)

    def _write(self, node_id: str) -> None:
        directory = under(self._root, node_id)
        present, wanted = self._found[node_id].generated, self._wanted.get(node_id, {})
        # A file goes before the one that marks it as generated, in case this is cut short.
        for name in sorted(present, key=lambda name: (name != HELP_FILE, name == IGNORE_FILE)):
            if name not in wanted or (name == HELP_FILE and present[name] != wanted[name]):
                os.unlink(os.path.join(directory, name))
        if wanted:
            os.makedirs(directory, exist_ok=True)
        for name, content in wanted.items():
            if present.get(name) != content:
                write_atomically(os.path.join(directory, name), content, sync=False)
        with contextlib.suppress(OSError):  # The directory holds something else.
            for emptied in (node_id, *ancestors(node_id)):
                if emptied not in self._needed:
                    os.rmdir(under(self._root, emptied))
