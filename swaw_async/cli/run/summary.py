"""What the command line says when a subtree's Run has ended."""

import os
from collections.abc import Iterator

from swaw_async import RunRecord
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol import reasons
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.wording import first_few, some_of
from swaw_async.reports.hints import path_hint
from swaw_async.reports.text import (
    audit_line,
    counts_line,
    finding_text,
    last_lines,
    outcome_of,
    ran_again,
    seconds_taken,
)

_SHOWN_FAILURES = 20
_SHOWN_REASONS = 20
_SHOWN_FINDINGS = 50
_CANCELLED_SHOWN_IN_FULL = 5


def summary_lines(
    call: Invocation, record: RunRecord, just_shown: str | None = None
) -> Iterator[str]:
    """`just_shown` is a node whose last lines stand right above, and need no repeating."""
    grouped: dict[tuple[str, str | None], list[str]] = {}
    for node_id, result in record.nodes.items():
        grouped.setdefault((result.state, result.blocked_by or result.reason), []).append(node_id)
    cancelled = grouped.get(("failed", reasons.CANCELLED), [])
    failed_ids = {one for one, result in record.nodes.items() if result.state == "failed"}
    # Many cancelled nodes share one line, as their last output explains nothing.
    failed_ids.difference_update(cancelled if len(cancelled) > _CANCELLED_SHOWN_IN_FULL else ())
    failed = [one for one in record.nodes if one in failed_ids]
    for node_id in failed[:_SHOWN_FAILURES]:
        result = record.nodes[node_id]
        yield f"\nFailed: {node_id} ({outcome_of(result)})"
        if node_id != just_shown:
            yield from (f"  | {line}" for line in last_lines(record, node_id))
        if blocked := grouped.get(("blocked", node_id)):
            yield f"  blocked {len(blocked):,}: {some_of(blocked)}"
        if result.reason == reasons.EXIT and (hint := path_hint(record, node_id)):
            yield f"  hint: {hint}"
    if len(failed) > _SHOWN_FAILURES:
        command = call.suggest("runs", "show", record.id)
        yield f"\n{len(failed) - _SHOWN_FAILURES:,} more failed; `{command}` lists them"
    if failed:
        yield ""
    if len(cancelled) > _CANCELLED_SHOWN_IN_FULL:
        yield f"Cancelled {len(cancelled):,}: {some_of(cancelled)}"
    grouped.pop(("succeeded", reasons.STOPPED), None)
    grouped.pop(("succeeded", reasons.NO_ITEMS), None)
    is_a_round = call.given("watch").get("watch")
    if is_a_round:  # The clean-up of a kept service would be listed each time.
        grouped.pop(("skipped", reasons.UNNEEDED), None)
    for (state, reason), ids in grouped.items():
        if state in ("succeeded", "skipped") and reason:
            title = "Reused" if state == "succeeded" else "Skipped"
            yield f"{title} {len(ids):,} ({reason}): {some_of(ids)}"
    if "sourceRunId" in record.summary():  # Any other Run's journal need not be read.
        yield from _ran_again_lines(call, record)
    yield from audit_lines(call, record)
    reused = sum(len(ids) for (state, why), ids in grouped.items() if state == "succeeded" and why)
    ending = f" ({reused:,} reused)" if reused else ""
    yield f"{counts_line(record)} in {format_duration(seconds_taken(record))}{ending}"
    if record.error:
        yield f"[ERROR] {record.error}"
    has_work_left = record.error or failed_ids or cancelled
    if has_work_left and not is_a_round and os.path.isdir(record.directory):
        yield f"Resume with: {call.suggest('runs', 'resume', record.id)}"


def audit_lines(call: Invocation, record: RunRecord) -> Iterator[str]:
    if (findings := record.findings) is None:
        return
    shown = [finding_text(one) for one in findings]
    ending = f" findings; `{call.suggest('runs', 'show', record.id)}` lists them"
    yield from first_few(shown, _SHOWN_FINDINGS, ending)
    yield audit_line(record)


def _ran_again_lines(call: Invocation, record: RunRecord) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for node_id, why in ran_again(record).items():
        by_reason.setdefault(why, []).append(node_id)
    for why, ids in list(by_reason.items())[:_SHOWN_REASONS]:
        yield f"Ran again {len(ids):,} ({why}): {some_of(ids)}"
    if len(by_reason) > _SHOWN_REASONS:
        yield f"More ran again; `{call.suggest('runs', 'show', record.id)}` says why"
