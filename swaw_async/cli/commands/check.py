"""`swaw check`."""

from collections import Counter
from collections.abc import Sequence

from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import counted


async def run(call: Invocation) -> int:
    report = await call.open_home().check(call.options.node, kinds=call.options.kinds)
    return show_findings(call, *report)


def show_findings(call: Invocation, nodes: int, edges: int, findings: Sequence[Problem]) -> int:
    """Prints the findings and their totals. The exit code is 1 if any is an error."""
    counts = Counter(finding.severity for finding in findings)
    if not call.options.json:
        call.warn(findings)
    found = ", ".join(counted(counts[name], name) for name in ("error", "warning", "note"))
    document = {"nodes": nodes, "edges": edges, "findings": [one.to_json() for one in findings]}
    call.answer(document, f"{counted(nodes, 'node')}, {counted(edges, 'edge')}: {found}")
    return 1 if counts["error"] else 0
