"""Writing packs, and installing them."""

from collections.abc import Awaitable, Callable

import anyio.to_thread

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.tasks.access import bring_in_line, refuse_places_of_tasks
from swaw_async.packs.archive import Pack, write_pack
from swaw_async.packs.packing import gather_pack
from swaw_async.packs.unpacking import Additions as Additions
from swaw_async.packs.unpacking import Unpacking
from swaw_async.protocol.errors import Problem, refuse
from swaw_async.system.files import is_inside, staging

Review = Callable[[Additions], Awaitable[None]]


async def pack_subtree(home: DataHome, root: str, path: str) -> tuple[Pack, str, list[Problem]]:
    """Writes a pack, and gives what it holds, the file's SHA-256 and notes for its sender."""
    if any(is_inside(one, path) for one in (home.layout.path("map"), home.layout.modules)):
        message = "a pack here would spoil the map or a release; write it elsewhere"
        raise refuse("usage", message, file=path)
    pack, notes = await off_loop(lambda: gather_pack(home.layout, root))
    return pack, await anyio.to_thread.run_sync(write_pack, pack, path), notes


async def install_pack(
    home: DataHome, path: str, at: str | None, allow_upgrade: bool, review: Review
) -> Additions:
    """Verifies a pack, and installs what it adds unless `review` raises."""
    await off_loop(lambda: bring_in_line(home.layout))
    # An interrupt waits for these threads, so that no installation is left half made.
    with staging(home.layout.scratch) as staged:
        unpacking = await anyio.to_thread.run_sync(
            Unpacking, home.layout, staged, path, at, allow_upgrade
        )
        added = unpacking.additions
        await off_loop(lambda: refuse_places_of_tasks(home.layout, added.nodes))
        await review(added)
        if added.nodes or added.releases:
            await anyio.to_thread.run_sync(unpacking.install)
    return added
