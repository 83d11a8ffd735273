"""`swaw mcp`."""

import importlib.util

from swaw_async.cli.invocation import Invocation
from swaw_async.mcp.allow_list import read_allow_list
from swaw_async.protocol.errors import refuse


async def run(call: Invocation) -> int:
    home = call.open_home()
    if importlib.util.find_spec("mcp") is None:
        message = "the MCP SDK is not installed; run `pip install 'swaw-async[mcp]'`"
        raise refuse("missing-extra", message)
    # A mistyped node is refused before the SDK is imported, which takes a second.
    allow_list = await read_allow_list(home, call.options.allow, call.options.allow_save)
    from swaw_async.mcp.server import serve

    await serve(home, allow_list, call.options.max_wait, call.interrupts)
    return 0
