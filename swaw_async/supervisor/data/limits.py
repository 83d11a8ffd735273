"""Decides whether an earlier result, whose fingerprint is equal, holds here and now."""

import os

from swaw_async.home.layout import Layout
from swaw_async.home.runs.uses import note_use, without_pruning
from swaw_async.protocol.events import Limits
from swaw_async.supervisor.data.mentions import project_digest


class NoReuse(Exception):
    """An earlier result cannot be used. The message says why."""


class OutOfPlace(NoReuse):
    """The result holds only where it was made. Another with the same key may hold here."""


def check_place(layout: Layout, limits: Limits) -> None:
    for run_id in limits.runs:
        if not os.path.isdir(layout.path("runs", run_id)):
            raise OutOfPlace(
                f"its outputs mention the directory of the Run {run_id}, which is gone"
            )
    if limits.project is not None and limits.project != project_digest(layout):
        raise OutOfPlace("its outputs mention the path of the project that they were made in")


def keep_mentioned_runs(layout: Layout, limits: Limits, run_directory: str) -> None:
    """Keeps a prune from taking the Runs that a result mentions while this Run lives. It blocks."""
    if limits.runs:
        with without_pruning(layout):
            check_place(layout, limits)
            note_use(run_directory, limits.runs)
