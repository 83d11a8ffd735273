"""`swaw check`."""

from swaw_async.cli.findings import show_findings
from swaw_async.cli.invocation import Invocation


async def run(call: Invocation) -> int:
    report = await call.open_home().check(call.options.node, kinds=call.options.kinds)
    return show_findings(call, *report)
