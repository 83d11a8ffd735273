"""How far a Run has come, counted from its events."""

import time
from typing import NamedTuple

from swaw_async import Plan
from swaw_async.protocol.events import (
    FannedOut,
    NodeEnded,
    NodeReady,
    NodeRetrying,
    NodeStarted,
    NodeWaiting,
    RunStopping,
    Updates,
)
from swaw_async.protocol.records import STATES


class Activity(NamedTuple):
    """`since` is on the monotonic clock."""

    since: float
    note: str


class Progress:
    def __init__(self, plan: Plan) -> None:
        self.total = sum(node.callable for node in plan.nodes)
        self._templates = {node.id for node in plan.nodes if node.callable and node.template}
        self.counts: dict[str, int] = dict.fromkeys(STATES, 0)
        # Those that began first come first.
        self.running: dict[str, Activity] = {}
        self.executed = 0
        self.is_stopping = False

    @property
    def ended(self) -> int:
        return sum(self.counts.values())

    def take(self, batch: Updates) -> None:
        for event in batch:
            if isinstance(event, NodeStarted):
                note = f"attempt {event.attempt}" if event.attempt > 1 else ""
                self.running[event.node] = Activity(time.monotonic(), note)
            elif isinstance(event, NodeRetrying):
                self.running[event.node] = Activity(time.monotonic(), "will retry")
            elif isinstance(event, NodeReady):
                self.running[event.node] = self.running[event.node]._replace(note="ready")
            elif isinstance(event, NodeWaiting):
                note = f"waits for {event.lock}, held by {event.holder_node}"
                self.running[event.node] = Activity(time.monotonic(), note)
            elif isinstance(event, NodeEnded):
                self.running.pop(event.node, None)
                self.counts[event.result.state] += 1
                self.executed += bool(event.result.attempts)
            elif isinstance(event, FannedOut):
                self.total += sum(one["callable"] for one in event.nodes)
                self.total -= len(self._templates.intersection(event.templates))
                self._templates.update(one["id"] for one in event.nodes if "each" in one)
            elif isinstance(event, RunStopping):
                self.is_stopping = True
