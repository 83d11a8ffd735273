"""stdin and stdout for the SDK, in a form that a signal need not wait for.

The SDK's own streams block anyio's worker threads, which can be neither cancelled nor left behind
at exit. With those, a server that is told to stop would live until its client next writes.
"""

import os
from typing import Any

import anyio

from swaw_async.system.files import write_all
from swaw_async.system.threads import on_a_thread


class StdioFile(anyio.AsyncFile[str]):
    def __init__(self, descriptor: int, mode: str) -> None:
        self._descriptor = descriptor
        options: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "newline": "\n"}
        super().__init__(os.fdopen(descriptor, mode, closefd=False, **options))

    async def readline(self) -> str:
        return await on_a_thread(self.wrapped.readline)

    async def write(self, b: Any) -> int:
        await on_a_thread(lambda: write_all(self._descriptor, b.encode(errors="replace")))
        return len(b)

    async def flush(self) -> None:
        """Does nothing, since `write` keeps no buffer."""
