"""Serves the page until an interrupt, and then ends the Runs that it started."""

import contextlib
import socket
from collections.abc import Generator

import anyio
import uvicorn

from swaw_async import DataHome
from swaw_async.cli.invocation import Invocation
from swaw_async.web.app import make_app
from swaw_async.web.files.content import FileServer
from swaw_async.web.guard import Access, Guard
from swaw_async.web.runner import Runner


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """Leaves signals to the entry point, from which they arrive as the call's interrupts."""
        yield


async def serve(call: Invocation, home: DataHome, listener: socket.socket, access: Access) -> None:
    runs = anyio.create_task_group()
    runner = Runner(home, runs, call.console)
    config = uvicorn.Config(
        Guard(make_app(home, runner, access), FileServer(home), access),
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error" if call.caller.environment.get("SWAW_DEBUG") else "critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    with call.interrupts.handled_by(runner.stop):
        async with anyio.create_task_group() as serving:
            # The page stays up until the Runs have ended, so that it shows how they did.
            async with runs:
                serving.start_soon(server.serve, [listener])
                await runner.stopping.wait()
            runner.has_stopped = True
            server.should_exit = True
