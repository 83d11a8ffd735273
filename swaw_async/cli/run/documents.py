"""What `--json` prints when a Run has ended."""

from typing import Any

from swaw_async import Plan, RunRecord
from swaw_async.reports.hints import advice_on, hints_on
from swaw_async.reports.outputs import outputs_of, result_of

_TAIL = 64 * 1024


def _advice(plan: Plan, record: RunRecord) -> dict[str, list[str]]:
    advice = advice_on(plan)
    advice["hints"] += hints_on(record)
    return advice


def node_document(plan: Plan, record: RunRecord) -> dict[str, Any]:
    node_id = plan.nodes[0].id
    ends = {kind: record.log_tail(node_id, kind, _TAIL + 1) for kind in ("stdout", "stderr")}
    return {
        "runId": record.id,
        "exitCode": record.exit_code,
        "nodeDir": record.node_directory(node_id),
        "outputs": outputs_of(record, node_id),
        **result_of(record, node_id),
        **{kind: end[-_TAIL:].decode(errors="replace") for kind, end in ends.items()},
        "truncated": any(len(end) > _TAIL for end in ends.values()),
        "error": record.error,
        **_advice(plan, record),
    }


def tree_document(plan: Plan, record: RunRecord) -> dict[str, Any]:
    """`run.json`, and whichever of the other keys have something to say."""
    values = ((node_id, result_of(record, node_id)) for node_id in record.nodes)
    results = {node_id: one["result"] for node_id, one in values if "result" in one}
    added = {"results": results, **_advice(plan, record)}
    return record.to_json() | {key: value for key, value in added.items() if value}
