"""`swaw completion`."""

from swaw_async.cli.completion.scripts import SCRIPTS
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import Options


async def run(call: Invocation, options: Options) -> int:
    call.console.out(SCRIPTS[options.shell].rstrip())
    return 0
