"""Runs a command line in this process, the servers' commands included."""

import importlib

from swaw_async.cli.invocation import Invocation
from swaw_async.cli.local import run_in_process
from swaw_async.client.options import CommandLine

_SERVER_PACKAGES = {"host": "host", "mcp": "mcp", "ui": "web"}


async def _run_server_command(call: Invocation) -> int:
    package = _SERVER_PACKAGES[call.line.head or ""]
    code: int = await importlib.import_module(f"swaw_async.{package}.command").main(call)
    return code


def run_here(line: CommandLine) -> int:
    return run_in_process(line, _run_server_command if line.head in _SERVER_PACKAGES else None)
