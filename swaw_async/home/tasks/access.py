"""The way to the maps for every call: it first brings them in line with `swaw.toml`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from swaw_async.home.layout import Layout
from swaw_async.home.maps.read_stamps import ReadStamps
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.maps.task_view import OutOfLine, TaskView
from swaw_async.home.tasks.record import read_task_record, record_path
from swaw_async.home.tasks.source import (
    digest_of_source,
    read_saved_source,
    read_source,
    task_file_path,
    tasks_from,
)
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.tasks.task_file import TaskFile

Result = TypeVar("Result")


def read_maps(
    layout: Layout, work: Callable[[SkillMaps], Result], *, with_stamps: bool = False
) -> Result:
    """What `work` makes of the maps, at one whole version of the tasks. It may be called twice.

    Usually nothing has changed. Then this takes no lock, and only the nodes that `work` reads are
    compared with their tasks, so the number of tasks costs nothing.
    """

    def attempt(tasks: TaskFile | None) -> Result:
        stamps = ReadStamps() if with_stamps else None
        if stamps is not None and tasks is not None:
            stamps.add(record_path(layout))  # A task's lines may move while its node stays.
        view = TaskView(task_file_path(layout), tasks) if tasks else None
        return work(SkillMaps(layout, stamps, view))

    record, raw = read_task_record(layout), read_source(layout)
    if (record.digest if record else None) == digest_of_source(raw):
        try:
            result = attempt(_tasks_of(layout, raw))
        except OutOfLine:
            pass
        except (Refusal, OSError):
            if read_task_record(layout) == record:
                raise
        else:
            if read_task_record(layout) == record:
                return result
    with _locked_in_line(layout) as tasks:
        return attempt(tasks)


def bring_in_line(layout: Layout) -> TaskFile | None:
    """Compares every task's node, for a call that goes on to use the map's files itself."""
    raw = read_source(layout)
    if raw is None and read_task_record(layout) is None:
        return None
    with _locked_in_line(layout) as tasks:
        return tasks


def refuse_places_of_tasks(layout: Layout, node_ids: Iterable[str]) -> None:
    """Refuses new nodes at or beneath a task, where they would make every call a refusal."""
    from swaw_async.home.tasks.writing import collision

    if tasks := bring_in_line(layout):
        for node_id in node_ids:
            if owner := tasks.owner_of(node_id):
                raise Refusal(collision(layout, tasks, owner, f"the new {node_id}"))


def _tasks_of(layout: Layout, raw: bytes | None) -> TaskFile | None:
    return None if raw is None else tasks_from(raw, task_file_path(layout))


@contextlib.contextmanager
def _locked_in_line(layout: Layout) -> Iterator[TaskFile | None]:
    from swaw_async.home.tasks.writing import NodeFiles

    with layout.lock("map"):
        record, raw = read_task_record(layout), read_source(layout)
        if (record.digest if record else None) != digest_of_source(raw):
            raw = read_saved_source(layout, raw)
        tasks = _tasks_of(layout, raw)
        NodeFiles(layout, tasks).bring_in_line(digest_of_source(raw))
        yield tasks
