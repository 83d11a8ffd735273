"""Resource spaces and mounts. The work is on threads that an interrupt does not wait for."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from swaw_async.api.datahome import DataHome
from swaw_async.home.spaces import editing, reports
from swaw_async.home.spaces.mounts.urls import refuse_secrets as refuse_secrets
from swaw_async.home.spaces.reports import describe_space as describe_space
from swaw_async.home.spaces.resources import BASE_SPACES, derived_names, find_space
from swaw_async.home.spaces.resources import Space as Space
from swaw_async.home.spaces.sync import SyncProgress as SyncProgress
from swaw_async.home.spaces.sync import SyncResult as SyncResult
from swaw_async.home.spaces.sync import sync_mount
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Problem, Refusal, io_refusal
from swaw_async.system.threads import on_a_thread


class Spaces:
    """The spaces of one DataHome. A broken one holds back no other, and adds to `problems`."""

    def __init__(self, home: DataHome) -> None:
        self._layout = home.layout
        self.problems: list[Problem] = []

    @contextlib.contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.problems += refusal.problems
        except OSError as error:
            self.problems += io_refusal(error).problems

    async def find(self, names: Sequence[str] = (), *, with_base: bool = False) -> list[Space]:
        """The named spaces, which must exist, or without names all the derived ones."""

        def work() -> list[Space]:
            if names:
                return [find_space(self._layout, name) for name in dict.fromkeys(names)]
            spaces = []
            for name in [*(BASE_SPACES if with_base else ()), *derived_names(self._layout)]:
                with self._noting_problems():
                    spaces.append(find_space(self._layout, name))
            return spaces

        return await on_a_thread(work)

    async def resources(self, name: str, path: str) -> list[dict[str, Any]]:
        return await on_a_thread(lambda: reports.list_resources(self._layout, name, path))

    async def path(self, name: str, path: str) -> str:
        return await on_a_thread(lambda: reports.resource_path(self._layout, name, path))

    async def create(self, name: str) -> bool:
        return await on_a_thread(lambda: editing.create_space(self._layout, name))

    async def mount(self, name: str, source: str, caller: Caller) -> bool:
        return await on_a_thread(lambda: editing.add_mount(self._layout, name, source, caller))

    async def remove(self, name: str, *, delete_data: bool) -> str | None:
        """Removes a space, and gives its source if it was a mount."""
        work = partial(editing.remove_space, self._layout, name, delete_data=delete_data)
        mount = await on_a_thread(work)
        return mount.source if mount else None

    async def verify(self, name: str) -> None:
        with self._noting_problems():
            self.problems += await on_a_thread(lambda: reports.verify_space(self._layout, name))

    async def sync(self, space: Space, progress: SyncProgress, *, full: bool) -> SyncResult | None:
        """Fetches what changed in a mount. After a failure it gives None."""
        work = partial(sync_mount, self._layout, space.name, progress, full=full)
        with self._noting_problems():
            return await on_a_thread(work)
        if space.root:
            message = f"{space.name} keeps its last good copy"
            self.problems.append(Problem("sync-failed", message, severity="note"))
        return None
