"""Runs a command line in this process, the servers' commands included."""

from swaw_async.cli.grammar import SERVER_PACKAGES
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.local import run_in_process
from swaw_async.cli.main import run_command
from swaw_async.client.endpoint import NoHost
from swaw_async.client.options import CommandLine
from swaw_async.protocol.errors import refuse


async def _run_server_command(call: Invocation) -> int:
    return await run_command(call, f"swaw_async.{SERVER_PACKAGES[call.line.head or '']}.command")


def run_here(line: CommandLine, no_host: NoHost | None = None) -> int:
    """Gives the call's exit code. `no_host` says why a call for the host has come here."""
    if no_host is not None and str(no_host) and (no_host.code or line.has_option("--detach")):

        async def refuse_call(_: Invocation) -> int:
            if no_host.code:
                raise refuse(no_host.code, str(no_host))
            raise refuse("no-host", f"--detach needs the resident host, but {no_host}")

        return run_in_process(line, refuse_call)
    return run_in_process(line, _run_server_command if line.head in SERVER_PACKAGES else None)
