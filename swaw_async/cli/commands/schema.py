"""`swaw schema`."""

from swaw_async.api.schemas import schema_of_file
from swaw_async.cli.invocation import Invocation


async def run(call: Invocation) -> int:
    call.console.json(schema_of_file(call.options.file))
    return 0
