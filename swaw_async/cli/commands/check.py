"""`swaw check`."""

from swaw_async.cli.findings import show_findings
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import Options


async def run(call: Invocation, options: Options) -> int:
    report = await call.open_home().check(options.node, kinds=options.kinds)
    return show_findings(call.console, *report, as_json=options.json)
