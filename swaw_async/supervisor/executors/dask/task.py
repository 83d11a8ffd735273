"""The only two functions that Dask itself calls."""

from typing import Any


async def hold_thread(run: str, node_id: str, ticket: int) -> None:
    """Occupies a thread and the node's resources. Running it again never starts a module."""
    from distributed import get_worker

    from swaw_async.supervisor.executors.dask.worker_plugin import plugin_of

    plugin = await plugin_of(get_worker())
    await plugin.serve((run, node_id, ticket))


async def prepare_worker(dask_worker: Any) -> tuple[Any, ...]:
    from swaw_async.supervisor.executors.dask.worker_plugin import plugin_of

    return (await plugin_of(dask_worker)).describe()
