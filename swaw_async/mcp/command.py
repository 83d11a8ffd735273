"""`swaw mcp`."""

import importlib.util

from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import Options
from swaw_async.protocol.errors import refuse


async def run(call: Invocation, options: Options) -> int:
    home = call.open_home()
    if importlib.util.find_spec("mcp") is None:
        message = "the MCP SDK is not installed; run `pip install 'swaw-async[mcp]'`"
        raise refuse("missing-extra", message)

    from swaw_async.mcp.allowance import read_allowance

    allowance = await read_allowance(home, options.allow)

    from swaw_async.mcp.server import serve

    await serve(home, allowance, call.interrupts)
    return 0
