"""Which earlier Runs a live Run reads from, so that a prune leaves them."""

import contextlib
import os
from collections.abc import Collection
from contextlib import AbstractContextManager

from swaw_async.home.layout import Layout
from swaw_async.home.runs.record import LOGS

_FILE = "used-runs"


def without_pruning(layout: Layout) -> AbstractContextManager[None]:
    """While this is held, no Run is taken away. It blocks."""
    return layout.lock(f"prune-{layout.user}")


def note_use(run_directory: str, run_ids: Collection[str]) -> None:
    """Notes that a Run uses these others. The caller has found them `without_pruning`."""
    with open(os.path.join(run_directory, LOGS, _FILE), "a", encoding="ascii") as file:
        file.write("".join(f"{run_id}\n" for run_id in run_ids))


def used_by(run_directory: str) -> list[str]:
    with contextlib.suppress(OSError), open(os.path.join(run_directory, LOGS, _FILE), "rb") as file:
        return file.read().decode(errors="replace").split()
    return []


def forget_uses(run_directory: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(os.path.join(run_directory, LOGS, _FILE))
