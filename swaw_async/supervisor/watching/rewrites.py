"""Says when a round cannot be stopped without harm, as a task may be rewriting files in place.

A formatter that is stopped between opening a file and closing it leaves that file cut short.
"""

import math
import time
from collections.abc import Iterable

from swaw_async.supervisor.watching import evidence
from swaw_async.system.files import status_of

# A task that has changed or closed one file is given this long to go on to the next, or to end.
_NEXT_FILE_SECONDS = 1.0
# A file that stays open for longer is more likely a server's, which would never let a round end.
_USERS_FILE_SECONDS, _OTHER_FILE_SECONDS = 60.0, 10.0


class Rewrites:
    """Of one round: the files that were there, and whose change may be a task's."""

    def __init__(self) -> None:
        # When each first changed, and for how long it may then be open.
        self._files: dict[str, tuple[float, float]] = {}
        self._seen_open_at = -math.inf

    def __contains__(self, path: str) -> bool:
        return path in self._files

    def add(self, path: str, is_users_file: bool) -> None:
        seconds = _USERS_FILE_SECONDS if is_users_file else _OTHER_FILE_SECONDS
        self._files.setdefault(path, (time.monotonic(), seconds))

    def discard(self, path: str) -> None:
        self._files.pop(path, None)

    def note_writes_to_held(self, paths: Iterable[str]) -> None:
        """A task has had these files open, and may only just have closed them."""
        now = time.monotonic()
        if not self._within_their_time(now).isdisjoint(paths):
            self._seen_open_at = now

    def are_under_way(self) -> bool:
        """It blocks."""
        now = time.monotonic()
        if any(now - since < _NEXT_FILE_SECONDS for since, _ in self._files.values()):
            return True
        recent = self._within_their_time(now)
        if recent and _is_any_open(recent):
            self._seen_open_at = now
        return now - self._seen_open_at < _NEXT_FILE_SECONDS

    def _within_their_time(self, now: float) -> set[str]:
        return {path for path, (since, seconds) in self._files.items() if now - since < seconds}


def _is_any_open(paths: set[str]) -> bool:
    if evidence.KNOWS_OPEN_FILES:
        return not paths.isdisjoint(evidence.being_rewritten_by_runs())
    return any(status and status.st_size == 0 for status in map(status_of, paths))
