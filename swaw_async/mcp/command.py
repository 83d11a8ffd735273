"""`swaw mcp`."""

import importlib.util

from swaw_async.cli.invocation import Invocation, Parser
from swaw_async.protocol.errors import refuse


async def main(call: Invocation) -> int:
    parser = Parser("swaw mcp", "Serves the skills to an AI agent, over MCP on stdin and stdout.")
    allow = "let the agent run only this node and those beneath it; repeatable (default: all)"
    parser.add_argument("--allow", action="append", default=[], metavar="NODE", help=allow)
    options, home = parser.read(call.words), call.open_home()
    if importlib.util.find_spec("mcp") is None:
        message = "the MCP SDK is not installed; run `pip install 'swaw-async[mcp]'`"
        raise refuse("missing-extra", message)

    from swaw_async.mcp.allowance import read_allowance

    allowance = await read_allowance(home, options.allow)

    from swaw_async.mcp.server import serve

    await serve(home, allowance, call.interrupts)
    return 0
