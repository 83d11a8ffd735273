"""Notices when two nodes write at overlapping `collect` paths at once, in whichever Runs.

Neither can then tell which of the new files are its own. Each writer has a file with a line of
JSON about itself, to which every writer that it overlaps adds its RunId.
"""

import contextlib
import json
import os
from collections.abc import Sequence

from swaw_async.home.layout import Layout
from swaw_async.home.runs.journal import is_live
from swaw_async.supervisor.data.project.collected import Collected
from swaw_async.system.files import O_BINARY, names_in, write_all, write_atomically


class Writer:
    """A node from when it begins to write to the project until it is closed. It blocks."""

    def __init__(self, layout: Layout, run_directory: str, outputs: Sequence[Collected]) -> None:
        self._root, self._outputs = layout.root, outputs
        self._run_id = os.path.basename(run_directory)
        directory = os.path.join(layout.scratch, "writers-v1")
        self._path = os.path.join(directory, os.urandom(8).hex())
        about = [layout.user, self._run_id, [[one.path, one.exclude] for one in outputs]]
        os.makedirs(directory, exist_ok=True)
        # Each writes its own file before it looks, so one of any two sees the other.
        write_atomically(self._path, json.dumps(about).encode() + b"\n", sync=False)
        for name in names_in(directory):
            if (path := os.path.join(directory, name)) != self._path and name[0] != ".":
                with contextlib.suppress(FileNotFoundError, PermissionError, ValueError):
                    self._meet(path)

    def _meet(self, path: str) -> None:
        with open(path, "rb") as file:
            user, run_id, written = json.loads(file.readline())
        others = [Collected("", one, "", tuple(exclude)) for one, exclude in written]
        if run_id != self._run_id and not is_live(Layout(self._root, user).path("runs", run_id)):
            os.unlink(path)
        elif any(a.holds(b.path) or b.holds(a.path) for a in self._outputs for b in others):
            _add_line(self._path, run_id)
            _add_line(path, self._run_id)

    def overlapping_runs(self) -> list[str]:
        """The Runs, this one included, that have had another writer at these paths meanwhile."""
        with contextlib.suppress(FileNotFoundError), open(self._path, "rb") as file:
            return [line.strip().decode() for line in file.readlines()[1:]]
        return []

    def close(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._path)


def _add_line(path: str, line: str) -> None:
    """Adds to a file, but does not make one that its writer has removed."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | O_BINARY)
    try:
        write_all(descriptor, line.encode() + b"\n")
    finally:
        os.close(descriptor)
