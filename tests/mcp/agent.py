"""An MCP client that checks the form of every result."""

import contextlib
import json

import anyio
from mcp import Client

from swaw_async.mcp.allow_list import AllowList
from swaw_async.mcp.paging import RESULT_BYTES
from swaw_async.mcp.server import build_server
from swaw_async.mcp.tools import Tools


async def beside(call, *words, **options):
    """A blocking call of the project, such as `project.call`, from a test that has a loop."""
    return await anyio.to_thread.run_sync(lambda: call(*words, **options))


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, is_error, arguments, on_progress=None):
        result = await self.client.call_tool(tool, arguments, progress_callback=on_progress)
        assert result.is_error == is_error, result.content
        assert len(result.content[0].text.encode()) <= RESULT_BYTES
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def __call__(self, tool, on_progress=None, **arguments):
        return await self.call(tool, False, arguments, on_progress)

    async def refused(self, tool, **arguments):
        return (await self.call(tool, True, arguments))["error"]

    async def pages(self, tool, key, **arguments):
        items, offset = [], 0
        while offset is not None:
            page = await self(tool, offset=offset, **arguments)
            items, offset = items + page[key], page["nextOffset"]
        return items


@contextlib.asynccontextmanager
async def connect(project, *allowed, save=None, max_wait=None):
    """The SDK's client and the server, both in this process."""
    async with anyio.create_task_group() as background:
        allow_list = AllowList(allowed, save)
        tools = Tools(project.open(), allow_list, background, max_wait)
        server = build_server(tools, allow_list)
        async with Client(server) as client:
            yield Agent(client)
        background.cancel_scope.cancel()
