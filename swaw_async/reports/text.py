"""The words in which a Run is reported: outcomes, progress lines and hints."""

import os

from swaw_async import Plan, RunRecord
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.events import (
    Event,
    NodeEnded,
    NodeRetrying,
    Notice,
    RunStarted,
    RunStopping,
)
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import NodeResult
from swaw_async.reports.escapes import without_sequences

_SHOWN_LINES = 10


def cause_of(reason: Reason, exit_code: int | None, message: str | None) -> str:
    if reason == Reason.EXIT:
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


def progress_line(event: Event) -> str | None:
    """Blocked and skipped nodes can be thousands, and are left to the summary."""
    if isinstance(event, NodeEnded) and event.result.state in ("succeeded", "failed"):
        tag = "OK" if event.result.state == "succeeded" else "FAILED"
        return f"[{tag}] {event.node} ({outcome_of(event.result)})"
    if isinstance(event, NodeRetrying):
        cause = cause_of(event.reason, event.exit_code, event.message)
        delay = format_duration(event.delay_seconds)
        return f"[RETRY] {event.node} ({cause}); attempt {event.attempt + 1} in {delay}"
    if isinstance(event, RunStarted) and (expected := event.expected_seconds or 0) >= 2:
        return f"[NOTE] about {format_duration(expected)}, going by earlier Runs"
    return None


def notice_line(event: Event) -> str | None:
    """What is shown whatever `--output` says."""
    if isinstance(event, Notice):
        return f"[NOTE] {event.message}"
    if isinstance(event, RunStopping):
        return f"[{'KILLING' if event.force else 'STOPPING'}] {event.message}"
    return None


def counts_line(record: RunRecord) -> str:
    return ", ".join(f"{count} {state}" for state, count in record.counts.items())


def last_lines(record: RunRecord, node_id: str) -> list[str]:
    lines = []
    for kind in ("stdout", "stderr"):
        text = without_sequences(record.log_tail(node_id, kind).decode(errors="replace"))
        lines += [line[-300:] for line in text.splitlines() if line.strip()][-_SHOWN_LINES:]
    return lines


def path_hint(plan: Plan, node_id: str) -> str | None:
    """Advice for a failed node whose argument names a file that only the caller's directory has."""
    node = next(one for one in plan.nodes if one.id == node_id)
    if node.exec_directory is not None:
        return None
    for position, word in enumerate(node.dynamic, 1):
        option, _, value = word.partition("=") if word.startswith("-") else ("", "", word)
        is_relative = value.strip("./") and not os.path.isabs(value)
        if is_relative and os.path.exists(os.path.join(plan.request.caller.directory, value)):
            entry = f'"{option}"' if option else position
            return (
                f"{value!r} is in your directory, but modules run in their own; give an "
                f"absolute path, or add path-args = [{entry}] to the flow.toml of {node.id}"
            )
    return None
