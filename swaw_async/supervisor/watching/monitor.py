"""Waits for changes to the followed files: through inotify on Linux, and elsewhere by looking."""

import sys
import time
from collections.abc import Collection

import anyio

from swaw_async.home.layout import Layout
from swaw_async.home.sources.followed import Change, FileSet, FollowedFiles
from swaw_async.home.sources.git_ignore import rules_from_above
from swaw_async.protocol.caller import Caller
from swaw_async.supervisor.watching.repository import users_ignore_file
from swaw_async.system.inotify import ChangeQueue

_LEAST_POLL_SECONDS = 0.25
# Without inotify, the pause between two looks is this many times as long as a look.
_PAUSE_FACTOR = 10


class Monitor:
    """`follow` and `look` block, and only one thread at a time may call them."""

    def __init__(self, layout: Layout, caller: Caller) -> None:
        rules = rules_from_above(layout.project, users_ignore_file(layout.project, caller))
        self._files = FollowedFiles(layout.project, layout.root, rules, self)
        self._queue: ChangeQueue | None = None
        self._poll_seconds = _LEAST_POLL_SECONDS
        # Why inotify cannot be relied on, on a system that has it.
        self.shortage: str | None = None
        if sys.platform == "linux":
            try:
                self._queue = ChangeQueue()
            except OSError as error:
                self.shortage = str(error)

    @property
    def sets(self) -> frozenset[FileSet]:
        return self._files.sets

    def add(self, path: str) -> None:
        if self._queue is not None and self.shortage is None:
            try:
                self._queue.add(path)
            except OSError as error:
                self.shortage = str(error)
                self._queue.remove_all()  # The user's other programs need watches too.

    def remove(self, path: str) -> None:
        if self._queue is not None:
            self._queue.remove(path)

    def follow(self, sets: Collection[FileSet]) -> list[Change]:
        return self._files.follow(sets)

    def look(self) -> list[Change]:
        """The changes since the last look."""
        paths = self._queue.take() if self._queue else None
        if paths is not None and self.shortage is None:
            return self._files.look_at(paths)
        began = time.monotonic()
        changes = self._files.look_everywhere()
        self._poll_seconds = max(_LEAST_POLL_SECONDS, (time.monotonic() - began) * _PAUSE_FACTOR)
        return changes

    async def wait(self) -> None:
        """Returns when it is time for a look."""
        if self._queue is None or self.shortage:
            await anyio.sleep(self._poll_seconds)
        else:
            await anyio.wait_readable(self._queue.descriptor)

    def close(self) -> None:
        if self._queue is not None:
            self._queue.close()
