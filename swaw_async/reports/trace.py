"""A Run as a Chrome trace, with one slice for each attempt."""

import heapq
import json
from collections.abc import Iterator
from typing import Any

from swaw_async import RunRecord
from swaw_async.protocol.events import NodeEvent, NodeStarted
from swaw_async.reports.text import log_text
from swaw_async.system.clock import now_ms

_TRACE_OUTPUT = 2 * 1024


def _slices(record: RunRecord) -> Iterator[dict[str, Any]]:
    """One for each attempt, on the lowest lane that was free when it began."""
    free: list[int] = []
    running: dict[str, tuple[int, NodeStarted]] = {}

    def close(node_id: str, at: int, ending: dict[str, Any]) -> dict[str, Any]:
        lane, began = running.pop(node_id)
        heapq.heappush(free, lane)
        details = {key: ending.get(key) for key in ("state", "reason", "exitCode")}
        for kind in ("stdout", "stderr"):
            details[kind] = log_text(record, node_id, kind, _TRACE_OUTPUT, began.attempt)
        return {
            "name": node_id,
            "cat": ending.get("state", "failed"),
            "ph": "X",
            "ts": max(0, began.at_unix_ms - record.started_at_ms) * 1000,
            "dur": max(0, at - began.at_unix_ms) * 1000,
            "pid": 1,
            "tid": lane,
            "args": {"attempt": began.attempt, **details},
        }

    for event in record.events_of(NodeEvent):
        if isinstance(event, NodeStarted):
            running[event.node] = heapq.heappop(free) if free else len(running) + 1, event
        elif event.node in running:
            yield close(event.node, event.at_unix_ms, event.to_json())
    yield from (close(node_id, now_ms(), {"state": "running"}) for node_id in list(running))


def as_trace(record: RunRecord) -> str:
    slices = sorted(_slices(record), key=lambda one: (one["ts"], one["dur"]))
    names = [{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": record.target}}]
    names += [
        {"name": "thread_name", "ph": "M", "pid": 1, "tid": lane, "args": {"name": f"slot {lane}"}}
        for lane in sorted({one["tid"] for one in slices})
    ]
    return json.dumps({"traceEvents": names + slices, "displayTimeUnit": "ms"}) + "\n"
