"""A script's own Python environment: made by uv once, and after that only looked up."""

import hashlib
import json
import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import anyio
import anyio.to_thread

from swaw_async.protocol.errors import refuse
from swaw_async.protocol.platforms import platform_target_id
from swaw_async.supervisor.executors.base import StopRequest
from swaw_async.system.files import remove_tree, scratch_name, write_new

# Runs uv with these arguments and variables in a directory, and raises if it fails.
RunUv = Callable[[Sequence[str], str, Mapping[str, str]], Awaitable[None]]

_LOCK_POLL_SECONDS = 0.05
# A caller's settings for their own project would make uv ask for a lock file.
_WITHOUT_LOCK_FILE = {"UV_FROZEN": "0", "UV_LOCKED": "0"}


class Environment:
    """Scripts with the same `needs`, a table as in a PEP 723 header, share one."""

    def __init__(self, runtime: str, needs: Mapping[str, Any]) -> None:
        self._needs = needs
        identity = [needs, platform_target_id(), sys.base_prefix, sys.version_info[:2]]
        key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]
        self._place = os.path.join(runtime, "environments", key)
        self.directory = os.path.join(self._place, "venv")
        on_windows = sys.platform == "win32"
        self.programs = os.path.join(self.directory, "Scripts" if on_windows else "bin")
        self.python = os.path.join(self.programs, "python.exe" if on_windows else "python")

    def is_ready(self) -> bool:
        """It gets its name only when it is whole. Its Python is a link, and may be gone."""
        return os.path.isfile(self.python)

    async def make(self, run_uv: RunUv, stop: StopRequest, announce: Callable[[], None]) -> None:
        """Makes it, or waits for another node or process that does."""
        from filelock import FileLock, Timeout

        os.makedirs(os.path.dirname(self._place), exist_ok=True)
        lock = FileLock(self._place + ".lock", thread_local=False)
        while not self.is_ready():
            stop.check()
            try:
                lock.acquire(blocking=False)
            except Timeout:
                await anyio.sleep(_LOCK_POLL_SECONDS)
                continue
            try:
                if not self.is_ready():
                    announce()
                    await self._install(run_uv)
                return
            finally:
                lock.release()

    async def _install(self, run_uv: RunUv) -> None:
        import tomli_w

        await anyio.to_thread.run_sync(remove_tree, self._place)  # What a failed try has left.
        os.makedirs(self._place)
        lines = ["/// script", *tomli_w.dumps(self._needs).splitlines(), "///"]
        header = "".join(f"# {line}".rstrip() + "\n" for line in lines)
        write_new(script := os.path.join(self._place, "needs.py"), header.encode())
        staged = scratch_name(self.directory)
        python = ["--python", self._python_request()]
        await run_uv(["venv", "--no-project", "--relocatable", *python, staged], self._place, {})
        sync = ["sync", "--script", script, "--active", "--compile-bytecode", *python]
        await run_uv(sync, self._place, {"VIRTUAL_ENV": staged, **_WITHOUT_LOCK_FILE})
        os.rename(staged, self.directory)

    def _python_request(self) -> str:
        """swaw's own Python if it will do. Otherwise uv finds or fetches one."""
        from packaging.specifiers import SpecifierSet

        wanted: str = self._needs.get("requires-python", "")
        ours = ".".join(map(str, sys.version_info[:3]))
        return sys.executable if ours in SpecifierSet(wanted) else wanted


def certificate_setting(variables: Mapping[str, str]) -> dict[str, str]:
    """Makes uv trust what the system does, as pip does, unless the user has chosen.

    Behind a proxy it otherwise needs SSL_CERT_FILE, which MCP clients do not pass to a server.
    """
    import ssl

    has_chosen = "UV_SYSTEM_CERTS" in variables or "UV_TLS_CA_STORE" in variables
    has_store = ssl.get_default_verify_paths().cafile is not None
    return {"UV_SYSTEM_CERTS": "1"} if has_store and not has_chosen else {}


def find_uv() -> str:
    try:
        import uv

        return uv.find_uv_bin()
    except (ImportError, FileNotFoundError):
        message = "its dependencies need uv, which is not installed; run `pip install uv`"
        raise refuse("missing-extra", message) from None
