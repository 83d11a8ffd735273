"""Reads the project's `swaw.toml`."""

import functools
import hashlib
import os
import time

from swaw_async.client.locate import TASK_FILE, has_task_file
from swaw_async.home.layout import Layout
from swaw_async.home.reading import read_bounded
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.tasks.task_file import TASKS_LIMIT, TaskFile
from swaw_async.system.files import read_while_replaced

_PAUSE_SECONDS = 0.02
_PAUSES_FOR_A_CHANGE = 3
_PAUSES_FOR_CONTENT = 15


def task_file_path(layout: Layout) -> str:
    return os.path.join(layout.project, TASK_FILE)


def read_source(layout: Layout) -> bytes | None:
    """The file's bytes, or None if the project has no such file."""
    if not has_task_file(layout.root):
        return None
    path = task_file_path(layout)
    real_path = os.path.realpath(path) if os.path.islink(path) else path
    try:
        return read_while_replaced(lambda: read_bounded(real_path, TASKS_LIMIT))
    except FileNotFoundError:
        return None


def read_saved_source(layout: Layout, seen: bytes | None) -> bytes | None:
    """The file's bytes once they stand still, since editors and git save it in several steps."""
    for pauses in range(1, _PAUSES_FOR_CONTENT + 1):
        time.sleep(_PAUSE_SECONDS)
        raw = read_source(layout)
        if raw and (raw == seen or pauses >= _PAUSES_FOR_A_CHANGE):
            break
        seen = raw
    return raw


def digest_of_source(raw: bytes | None) -> str | None:
    return None if raw is None else hashlib.sha256(raw).hexdigest()


@functools.lru_cache(maxsize=4)
def tasks_from(raw: bytes, path: str) -> TaskFile:
    from swaw_async.protocol.tasks.nodes import parse_tasks

    try:
        return parse_tasks(raw)
    except Refusal as refusal:
        raise refusal.at(path) from None
