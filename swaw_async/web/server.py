"""Serves the page until an interrupt, and then ends the Runs that it started."""

import contextlib
import socket
from collections.abc import Generator

import anyio
import uvicorn

from swaw_async.api.datahome import DataHome
from swaw_async.cli.invocation import Invocation
from swaw_async.web.app import make_app
from swaw_async.web.guard import Access, Guard
from swaw_async.web.runner import Runner


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """Signals are the entry point's, and arrive as the call's interrupts."""
        yield


async def serve(call: Invocation, home: DataHome, listener: socket.socket, access: Access) -> None:
    stopping = anyio.Event()
    async with anyio.create_task_group() as tasks:
        runner = Runner(home, tasks, call.console)
        config = uvicorn.Config(
            Guard(make_app(home, runner, call.caller), access),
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

        def interrupt() -> None:
            runner.stop(force=stopping.is_set())
            stopping.set()

        with call.interrupts.handled_by(interrupt):
            async with anyio.create_task_group() as serving:
                serving.start_soon(server.serve, [listener])
                await stopping.wait()
                # The page stays up meanwhile, so that it shows how the Runs ended.
                await runner.wait_until_stopped()
                server.should_exit = True
