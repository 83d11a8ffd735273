"""Notices between rounds that a declared output was removed or edited."""

import os

from swaw_async.supervisor.watching.changes import Changes
from swaw_async.supervisor.watching.own_writes import Activity
from swaw_async.system.files import status_of


class OutputCheck:
    """Outputs are mostly ignored by git, and may be large, so only their roots are checked."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._versions = {path: _version_of(path) for path in changes.interests.makers}

    def report_lost(self) -> None:
        is_idle = self._changes.own_writes.activity is Activity.NOTHING
        for path, then in self._versions.items():
            self._versions[path] = now = _version_of(path)
            maker = self._changes.interests.makers.get(path)
            if maker and then is not None and now != then and (is_idle or now is None):
                self._changes.add_lost_output(path, maker)


def _version_of(path: str) -> tuple[int, ...] | None:
    status = status_of(path)
    if status is None:
        return None
    return () if os.path.isdir(path) else (status.st_size, status.st_mtime_ns)
