"""stdin and stdout for the SDK, in a form that a signal need not wait for.

The SDK's own streams block anyio's worker threads, which can be neither cancelled nor left behind
at exit. With those, a server that is told to stop would live until its client next writes.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import anyio

from swaw_async.home.files import write_all

Result = TypeVar("Result")


async def _on_daemon_thread(work: Callable[[], Result]) -> Result:
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def carry_out() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=carry_out, name="swaw-mcp", daemon=True).start()
    return await asyncio.wrap_future(future)


class Wire(anyio.AsyncFile[str]):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        options: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "newline": "\n"}
        super().__init__(os.fdopen(descriptor, "rw"[descriptor], closefd=False, **options))

    async def readline(self) -> str:
        return await _on_daemon_thread(self.wrapped.readline)

    async def write(self, b: Any) -> int:
        await _on_daemon_thread(lambda: write_all(self._descriptor, b.encode(errors="replace")))
        return len(b)

    async def flush(self) -> None:
        """`write` keeps no buffer."""
