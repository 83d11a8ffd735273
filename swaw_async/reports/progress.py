"""How far a Run has come, counted from its events."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from swaw_async.planner.plan import Plan
from swaw_async.protocol.records import STATES, Event, NodeOutput


class Activity(NamedTuple):
    """`since` is on the monotonic clock."""

    since: float
    note: str


class Progress:
    def __init__(self, plan: Plan) -> None:
        self.total = sum(node.callable for node in plan.nodes)
        self.counts: dict[str, int] = dict.fromkeys(STATES, 0)
        # Those that began first come first.
        self.running: dict[str, Activity] = {}
        self.executed = 0
        self.is_stopping = False

    @property
    def ended(self) -> int:
        return sum(self.counts.values())

    def take(self, batch: Iterable[Event | NodeOutput]) -> None:
        for event in batch:
            if isinstance(event, NodeOutput):
                continue
            kind = event["event"]
            if kind == "node-started":
                note = f"attempt {event['attempt']}" if event["attempt"] > 1 else ""
                self.running[event["node"]] = Activity(time.monotonic(), note)
            elif kind == "node-retrying":
                self.running[event["node"]] = Activity(time.monotonic(), "will retry")
            elif kind == "node-ended":
                self.running.pop(event["node"], None)
                self.counts[event["state"]] += 1
                self.executed += bool(event["attempts"])
            elif kind == "run-stopping":
                self.is_stopping = True
