"""How failures and skips pass down hard edges, in a plan, a Run and its record alike."""

from collections.abc import Iterable, Mapping

from swaw_async.protocol import reasons
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import NodeResult

# A node that was cut short is not to blame, so it skips its dependents instead of blocking them.
_CUT_SHORT = (reasons.CANCELLED, reasons.INTERRUPTED)
_Edges = Iterable[tuple[str, str]]


def pass_down(node_id: str, result: NodeResult, present: NodeResult | None) -> NodeResult:
    """The result of a dependent of a node that did not succeed.

    `present` is the result that the dependent already has from elsewhere.
    """
    if result.state == "failed" and result.reason not in _CUT_SHORT:
        passed = NodeResult("blocked", blocked_by=node_id)
    elif result.state == "blocked":
        passed = NodeResult("blocked", blocked_by=result.blocked_by)
    else:
        passed = NodeResult("skipped", result.reason)
    return passed if present is None else min(present, passed, key=_precedence)


def _precedence(result: NodeResult) -> tuple[int, str]:
    """The lowest wins. Of several failures upstream, that is the one whose id sorts first."""
    if result.state in ("succeeded", "failed"):
        return 0, ""
    if result.reason == reasons.REQUESTED:
        return 1, ""
    if result.reason == reasons.CONDITION:
        return 2, ""
    return (3, result.blocked_by or "") if result.state == "blocked" else (4, "")


def spread(known: Mapping[str, NodeResult], hard_edges: _Edges) -> dict[str, NodeResult]:
    """The known results, and all that they decide. The edges must be in a topological order."""
    results = dict(known)
    if any(result.state != "succeeded" for result in known.values()):
        for before, after in hard_edges:
            if before in results and results[before].state != "succeeded":
                results[after] = pass_down(before, results[before], results.get(after))
    return results


def spread_skips(direct: Mapping[str, Reason], hard_edges: _Edges) -> dict[str, Reason]:
    """Why each node is skipped before a Run begins: directly, or through a prerequisite."""
    known = {node_id: NodeResult("skipped", reason) for node_id, reason in direct.items()}
    results = spread(known, hard_edges)
    return {node_id: result.reason for node_id, result in results.items() if result.reason}
