"""Starts and stops the cluster of `--dask local`. `local_cluster_main` is its process."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator

import anyio
import anyio.to_thread

from swaw_async.client.sandbox import PACKAGE
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import refuse

_START_SECONDS = 60.0
_STOP_SECONDS = 5.0
_START = (
    "import sys; sys.path.append(sys.argv[1]);"
    "from swaw_async.supervisor.executors.dask.local_cluster_main import main;"
    "main(int(sys.argv[2]))"
)
# What a login gives a real worker, and what Python needs to find swaw.
_BASICS = {
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "VIRTUAL_ENV", "SYSTEMROOT", "COMSPEC"),
    *("PATHEXT", "TEMP", "TMP", "USERPROFILE", "USERNAME", "APPDATA", "LOCALAPPDATA"),
}
_PREFIXES = ("LC_", "DASK_DISTRIBUTED__WORKER__RESOURCES")


async def read_address(process: subprocess.Popen[bytes]) -> tuple[str, dict[str, str]]:
    """Waits for the scheduler's address, and the TLS keys that it lets in."""
    assert process.stdout is not None
    line = b""
    with anyio.move_on_after(_START_SECONDS):
        line = await anyio.to_thread.run_sync(process.stdout.readline, abandon_on_cancel=True)
    report = json.loads(line if line.startswith(b"{") else "{}")
    if "address" not in report:
        step = "check Dask's configuration, or start a cluster yourself and give its address"
        cause = report.get("error", "it did not answer")
        raise refuse("dask-unreachable", f"cannot start a local cluster: {cause}; {step}")
    return report["address"], report["keys"]


def _stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin is not None
    with process:
        process.stdin.close()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


@contextlib.asynccontextmanager
async def local_cluster(caller: Caller, threads: int) -> AsyncIterator[subprocess.Popen[bytes]]:
    """Starts the cluster's process. It ends when its stdin does, so also when we are killed."""
    package_root = os.path.dirname(PACKAGE)
    given = caller.environment
    names = [one for one in given if one.upper() in _BASICS or one.startswith(_PREFIXES)]
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _START, package_root, str(threads)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=os.path.abspath(os.sep),
        env={name: given[name] for name in names},
        # Ctrl-C is for the supervisor, which still needs the cluster to stop the modules.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    try:
        yield process
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(_stop, process)
