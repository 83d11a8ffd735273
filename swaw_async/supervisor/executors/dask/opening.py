"""From `--dask ADDRESS` to an executor. This file works without Dask installed."""

import atexit
import contextlib
import functools
import gc
import importlib
import importlib.util
import re
from collections.abc import AsyncIterator

import anyio.to_thread

from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import refuse
from swaw_async.supervisor.executors.base import Executor
from swaw_async.supervisor.executors.dask.local_cluster import own_cluster
from swaw_async.supervisor.executors.dask.settings_error import bad_settings
from swaw_async.supervisor.executors.local import usable_cpus

LOCAL = "local"
_ADDRESS = re.compile(r"((tcp|tls)://)?([A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


def _check(address: str) -> None:
    found = _ADDRESS.fullmatch(address)
    if address != LOCAL and not (found and 0 < int(found[4]) < 65536):
        # The address is not quoted, as it may hold a password.
        raise refuse(
            "usage",
            "--dask takes `local`, or a scheduler's address such as tcp://HOST:8786 or "
            "tls://HOST:8786. It is recorded, so it cannot hold a user, a password or a token",
        )
    for name in ("distributed", "cryptography") if address == LOCAL else ("distributed",):
        if importlib.util.find_spec(name) is None:
            step = "install it with `pip install 'swaw-async[dask]'`"
            raise refuse("missing-extra", f"--dask needs the package {name}; {step}")


@functools.cache
def _import_dask() -> None:
    try:
        importlib.import_module("distributed")
    except (OSError, ValueError, TypeError, KeyError) as error:  # It reads its settings by now.
        raise bad_settings(error) from None
    importlib.import_module(f"{__package__}.executor")
    # Collecting Dask's modules at exit would take nearly as long as importing them.
    atexit.register(gc.freeze)


@contextlib.asynccontextmanager
async def open_cluster_executor(
    layout: Layout, plan: Plan, address: str, jobs: int | None
) -> AsyncIterator[tuple[Executor, Plan]]:
    """Also gives the plan as it will run: workers of another platform get their own releases."""
    _check(address)
    async with contextlib.AsyncExitStack() as stack:
        own, keys = None, None
        if address == LOCAL:
            threads = jobs or usable_cpus()
            own = await stack.enter_async_context(own_cluster(plan.request.caller, threads))
        # The import takes most of a second, in which a host has other Runs to look after.
        await anyio.to_thread.run_sync(_import_dask)
        from swaw_async.supervisor.executors.dask.executor import open_executor_at

        if own is not None:
            address, keys = await own.ready()
        yield await stack.enter_async_context(open_executor_at(layout, plan, address, keys))
