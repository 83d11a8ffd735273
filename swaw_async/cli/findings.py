"""Prints what a check found."""

from collections import Counter
from collections.abc import Sequence

from swaw_async.cli.console import Console
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import counted


def show_findings(
    console: Console, nodes: int, edges: int, findings: Sequence[Problem], *, as_json: bool
) -> int:
    """Returns the exit code: 1 if any finding is an error."""
    counts = Counter(finding.severity for finding in findings)
    if as_json:
        documents = [finding.to_json() for finding in findings]
        console.json({"nodes": nodes, "edges": edges, "findings": documents})
    else:
        show_finding_lines(console, findings)
        found = ", ".join(counted(counts[name], name) for name in ("error", "warning", "note"))
        console.out(f"{counted(nodes, 'node')}, {counted(edges, 'edge')}: {found}")
    return 1 if counts["error"] else 0


def show_finding_lines(console: Console, findings: Sequence[Problem]) -> None:
    for finding in findings:
        console.err(f"[{finding.severity.upper()}] {finding}")
