"""What every report says of a Run: its times, outcomes, progress lines and hints."""

import datetime
from dataclasses import replace

from swaw_async import RunRecord
from swaw_async.protocol import events, reasons
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.escape_sequences import without_sequences
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import NodeResult
from swaw_async.protocol.wording import counted
from swaw_async.system.clock import now_ms

_SHOWN_LINES = 10


def seconds_taken(record: RunRecord) -> float:
    return max(0, (record.completed_at_ms or now_ms()) - record.started_at_ms) / 1000


def start_time(record: RunRecord) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(record.started_at_ms // 1000, datetime.UTC)


def state_of(record: RunRecord, node_id: str) -> str:
    """A node's final state, or else `running` or `waiting`."""
    if node_id in record.nodes:
        return record.nodes[node_id].state
    return "running" if node_id in record.attempts else "waiting"


def standing_events(record: RunRecord) -> dict[str, events.NodeReady | events.NodeWaiting]:
    """The services that are ready now, and the nodes that wait for a lock."""
    standing: dict[str, events.NodeReady | events.NodeWaiting] = {}
    for event in record.journal:
        if isinstance(event, events.NodeReady | events.NodeWaiting):
            standing[event.node] = event
        elif isinstance(event, events.NodeEvent):
            standing.pop(event.node, None)
    return standing


def wait_of(event: events.NodeWaiting) -> str:
    return f"needs the lock {event.lock}; {event.holder_node} has it, in Run {event.holder_run_id}"


def log_text(record: RunRecord, node_id: str, kind: str, limit: int, attempt: int | None) -> str:
    return record.log_tail(node_id, kind, limit, attempt).decode(errors="backslashreplace")


def cause_of(reason: Reason, exit_code: int | None, message: str | None) -> str:
    if reason == reasons.EXIT:
        return f"exit {exit_code}"
    return f"{reason}: {message}" if message else str(reason)


def outcome_of(result: NodeResult) -> str:
    """What follows a node's state and id: why, how long and how often."""
    parts = []
    if result.state == "blocked":
        parts.append(f"by {result.blocked_by}")
    elif result.reason:
        parts.append(cause_of(result.reason, result.exit_code, result.message))
    if result.attempts and result.seconds is not None:
        parts.append(format_duration(result.seconds))
    if result.attempts > 1:
        parts.append(f"{result.attempts} attempts")
    return ", ".join(parts)


def progress_line(event: events.Event) -> str | None:
    """Blocked and skipped nodes can be thousands, and are left to the summary."""
    if isinstance(event, events.NodeEnded) and event.result.state in ("succeeded", "failed"):
        tag = "OK" if event.result.state == "succeeded" else "FAILED"
        return f"[{tag}] {event.node} ({outcome_of(event.result)})"
    if isinstance(event, events.NodeReady):
        return f"[READY] {event.node}"
    if isinstance(event, events.NodeRetrying):
        cause = cause_of(event.reason, event.exit_code, event.message)
        delay = format_duration(event.delay_seconds)
        return f"[RETRY] {event.node} ({cause}); attempt {event.attempt + 1} in {delay}"
    if isinstance(event, events.RunStarted) and (expected := event.expected_seconds or 0) >= 2:
        return f"[NOTE] about {format_duration(expected)}, going by earlier Runs"
    return None


def remarks_on(event: events.NodeEnded) -> list[str]:
    """What reuse did for a node, or could not do, beyond what its state says."""
    provenance = event.provenance
    _, marker, cause = (provenance.cache_miss or "").partition(events.NOT_STORED)
    shared = "taken from the shared cache" if provenance.from_shared_cache else None
    return list(filter(None, (shared, provenance.restored, marker + cause)))


def remark_line(event: events.NodeEnded) -> str | None:
    remarks = remarks_on(event)
    return f"[NOTE] {event.node}: {'; '.join(remarks)}" if remarks else None


def notice_line(event: events.Event) -> str | None:
    """What is shown whatever `--output` says."""
    if isinstance(event, events.Notice):
        return f"[NOTE] {event.message}"
    if isinstance(event, events.NodeWaiting):
        return f"[WAITING] {event.node} {wait_of(event)}"
    if isinstance(event, events.RunStopping):
        return f"[{'KILLING' if event.force else 'STOPPING'}] {event.message}"
    return None


def counts_line(record: RunRecord) -> str:
    return ", ".join(f"{count} {state}" for state, count in record.counts.items())


def finding_text(finding: Problem) -> str:
    with_code = replace(finding, message=f"{finding.code}: {finding.message}")
    return f"[{finding.severity.upper()}] {with_code}"


def audit_line(record: RunRecord) -> str:
    """The totals of a Run that has an audit. It says so if some nodes never started."""
    severities = [one.severity for one in record.findings or ()]
    found = ", ".join(counted(severities.count(name), name) for name in ("error", "warning"))
    traced, callables = record.summary()["audit"]["traced"], sum(record.counts.values())
    part = f"{traced} of " if traced < callables else ""
    return f"Audited {part}{counted(callables, 'node')}: {found}"


def ran_again(record: RunRecord) -> dict[str, str]:
    """For each earlier success that a resume did not take over, why not."""
    return {one.id: one.why for one in record.events_of(events.ReuseDeclined) if one.why}


def last_lines(record: RunRecord, node_id: str) -> list[str]:
    lines = []
    for kind in ("stdout", "stderr"):
        text = without_sequences(record.log_tail(node_id, kind).decode(errors="replace"))
        lines += [line[-300:] for line in text.splitlines() if line.strip()][-_SHOWN_LINES:]
    return lines
