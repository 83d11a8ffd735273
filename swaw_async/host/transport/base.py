"""The seam between the host and its transport: a Unix socket, or on Windows a named pipe."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Protocol

OnConnection = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Listener(Protocol):
    def set_accepting(self, accepting: bool) -> None:
        """While it is not accepting, new clients wait in the system's queue."""

    def is_reachable(self) -> bool:
        """Whether the endpoint still leads here."""

    def make_way(self) -> bool:
        """Frees the endpoint for another host, if that can be done while calls go on."""

    def close(self) -> None: ...


class _PipeListener:
    """A pipe's name stays taken until its last connection has closed."""

    def __init__(self, close: Callable[[], None]) -> None:
        self._close = close

    def set_accepting(self, accepting: bool) -> None:
        pass

    def is_reachable(self) -> bool:
        return True

    def make_way(self) -> bool:
        return False

    def close(self) -> None:
        self._close()


async def listen(endpoint: str, lock: int, on_connection: OnConnection) -> Listener:
    """Raises PermissionError if another host has the pipe."""
    if sys.platform == "win32":
        from swaw_async.host.transport.pipe import start_pipe_server

        return _PipeListener((await start_pipe_server(endpoint, on_connection)).close)
    else:  # noqa: RET505 (mypy skips only a branch that is spelled out)
        from swaw_async.host.transport.unix import UnixListener

        return UnixListener(endpoint, lock, on_connection)


async def wait_until_gone(writer: asyncio.StreamWriter) -> None:
    """After the end of its input: a client may have closed only its sending half."""
    if sys.platform != "win32":
        from swaw_async.host.transport.unix import has_hung_up

        while not writer.is_closing() and not has_hung_up(writer.get_extra_info("socket").fileno()):
            await asyncio.sleep(0.1)
