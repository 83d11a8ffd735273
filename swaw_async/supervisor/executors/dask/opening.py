"""From `--dask ADDRESS` to an executor. This file works without Dask installed."""

import contextlib
import importlib.util
import re
from collections.abc import AsyncIterator

import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import refuse
from swaw_async.supervisor.executors.base import Executor
from swaw_async.supervisor.executors.dask.local_cluster import local_cluster, read_address
from swaw_async.supervisor.executors.dask.settings_error import bad_settings
from swaw_async.supervisor.executors.local import usable_cpus

LOCAL = "local"
_ADDRESS = re.compile(r"((tcp|tls)://)?([A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


def _check(address: str) -> None:
    found = _ADDRESS.fullmatch(address)
    if address != LOCAL and not (found and 0 < int(found[4]) < 65536):
        # The address is not quoted, as it may hold a password.
        forms = "`local`, or a scheduler's address such as tcp://HOST:8786 or tls://HOST:8786"
        limit = "It is recorded, so it cannot hold a user, a password or a token"
        raise refuse("usage", f"--dask takes {forms}. {limit}")
    packages = ("distributed", "cryptography") if address == LOCAL else ("distributed",)
    for name in packages:
        if importlib.util.find_spec(name) is None:
            step = "install it with `pip install 'swaw-async[dask]'`"
            raise refuse("missing-extra", f"--dask needs the package {name}; {step}")


def _import_dask() -> None:
    try:
        importlib.import_module("distributed")
    except (OSError, ValueError, TypeError, KeyError) as error:  # It reads its settings by now.
        raise bad_settings(error) from None
    importlib.import_module(f"{__package__}.executor")


@contextlib.asynccontextmanager
async def open_cluster_executor(
    layout: Layout, plan: Plan, address: str, jobs: int | None
) -> AsyncIterator[tuple[Executor, Plan]]:
    """An executor, and the plan as it will run: other platforms get their own releases."""
    _check(address)
    async with contextlib.AsyncExitStack() as stack:
        cluster, keys = None, None
        if address == LOCAL:
            threads = jobs or usable_cpus()
            cluster = await stack.enter_async_context(local_cluster(plan.request.caller, threads))
        # The import takes most of a second, in which a host has other Runs to look after.
        await anyio.to_thread.run_sync(_import_dask)
        from swaw_async.supervisor.executors.dask.executor import open_executor_at

        if cluster is not None:
            address, keys = await read_address(cluster)
        yield await stack.enter_async_context(open_executor_at(layout, plan, address, keys))
