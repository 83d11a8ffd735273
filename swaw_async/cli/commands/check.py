"""`swaw check`."""

from swaw_async.cli.findings import show_findings
from swaw_async.cli.invocation import Invocation, Parser

SUMMARY = "Report every problem in the skill maps"


async def main(call: Invocation) -> int:
    parser = Parser("swaw check", "Reports every problem in the skill maps, and runs nothing.")
    parser.add_argument("node", nargs="?", metavar="NODE", help="check only this map or subtree")
    kinds = "how to report an edge that breaks the table of kinds (default: error)"
    parser.add_argument("--kinds", choices=("error", "warn"), default="error", help=kinds)
    parser.flag("--json", "print the findings as JSON")
    options = parser.read(call.words)
    report = await call.open_home().check(options.node, kinds=options.kinds)
    return show_findings(call.console, *report, as_json=options.json)
