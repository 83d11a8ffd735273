"""`swaw completion`."""

from swaw_async.cli.completion.scripts import SCRIPTS
from swaw_async.cli.invocation import Invocation


async def run(call: Invocation) -> int:
    call.console.out(SCRIPTS[call.options.shell].rstrip())
    return 0
