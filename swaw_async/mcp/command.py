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

    from swaw_async.mcp.allow_list import read_allow_list

    allow_list = await read_allow_list(home, options.allow)

    from swaw_async.mcp.server import serve

    await serve(home, allow_list, call.interrupts)
    return 0
