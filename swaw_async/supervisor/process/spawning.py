"""Chooses the spawner of this platform, and imports it only when one is opened."""

import sys
from contextlib import AbstractContextManager

from swaw_async.supervisor.process.base import Spawner


def open_spawner() -> AbstractContextManager[Spawner]:
    """Opens a spawner on the running event loop. Those open together share their guardian."""
    if sys.platform == "win32":
        from swaw_async.supervisor.process.windows.spawner import open_platform_spawner
    else:
        from swaw_async.supervisor.process.posix.spawner import open_platform_spawner
    return open_platform_spawner()
