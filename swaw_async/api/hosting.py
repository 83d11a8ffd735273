"""What the resident host needs of the engine. Importing this does not import the engine."""

from contextlib import AbstractContextManager

from swaw_async.home.layout import Layout, find_layout

__all__ = ["Layout", "default_jobs", "find_layout", "share_spawner"]


def default_jobs() -> int:
    """How many modules a Run starts at once, unless it is told."""
    from swaw_async.supervisor.executors.local import usable_cpus

    return usable_cpus()


def share_spawner() -> AbstractContextManager[object]:
    """While this is open, all the Runs of this process share one guardian."""
    from swaw_async.supervisor.process.spawning import open_spawner

    return open_spawner()
