"""The process of `--dask local`: a scheduler and one worker, on loopback, until stdin ends.

Whoever can talk to Dask can run code, so it lets in only the keys that it reports on stdout.
"""

import asyncio
import contextlib
import json
import os
import tempfile

import dask.config
from distributed import Scheduler, Security, Worker

from swaw_async.supervisor.executors.dask.worker_plugin import plugin_of
from swaw_async.system.files import remove_tree, write_all

_SETTINGS = {
    # Dask always opens an HTTP port. Without routes it serves nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.worker-ttl": None,
}
_KEYS = ("tls_ca_file", "tls_client_cert", "tls_client_key")


def _report(**facts: object) -> None:
    with contextlib.suppress(OSError):
        write_all(1, json.dumps(facts).encode() + b"\n")


async def _serve(threads: int, directory: str) -> None:
    security = Security.temporary()  # type: ignore[no-untyped-call]
    # Without a host, Dask would look for the interface that leads to the internet.
    loopback = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    private = {**loopback, "protocol": "tls", "security": security, "dashboard": False}
    scheduler = await Scheduler(**private)
    worker = await Worker(
        scheduler.address, nthreads=threads, memory_limit=0, local_directory=directory, **private
    )
    plugin = await plugin_of(worker)
    _report(address=scheduler.address, keys={name: getattr(security, name) for name in _KEYS})
    await asyncio.to_thread(os.read, 0, 1)
    await plugin.teardown(worker)
    remove_tree(directory)
    os._exit(0)  # No module and no file is left, and Dask's own shutdown takes time.


def main(threads: int) -> None:
    directory = tempfile.mkdtemp(prefix="swaw-dask-")
    try:
        with dask.config.set({**_SETTINGS, "temporary-directory": directory}):
            asyncio.run(_serve(threads, directory))
    except Exception as error:
        _report(error=str(error) or type(error).__name__)
    finally:
        remove_tree(directory)
