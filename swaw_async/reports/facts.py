"""What several reports work out from a Run's record."""

import datetime

from swaw_async import RunRecord
from swaw_async.system.clock import now_ms


def seconds_taken(record: RunRecord) -> float:
    return max(0, (record.completed_at_ms or now_ms()) - record.started_at_ms) / 1000


def start_time(record: RunRecord) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(record.started_at_ms // 1000, datetime.UTC)


def state_of(record: RunRecord, node_id: str) -> str:
    """A node's final state, or else `running` or `waiting`."""
    if node_id in record.nodes:
        return record.nodes[node_id].state
    return "running" if node_id in record.attempts else "waiting"


def log_text(record: RunRecord, node_id: str, kind: str, limit: int, attempt: int | None) -> str:
    return record.log_tail(node_id, kind, limit, attempt).decode(errors="backslashreplace")
