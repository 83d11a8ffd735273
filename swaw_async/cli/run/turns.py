"""Holds back what a Run has to show while an interactive node has the screen."""

from collections.abc import Collection

from swaw_async.protocol.events import Event, NodeEnded, NodeRetrying, NodeStarted, Notice, Updates
from swaw_async.protocol.records import NodeOutput
from swaw_async.protocol.wording import some_of

# Pausing the other modules instead would run down their timeouts while a prompt stands open.
_MOST_WAITING = 16 * 1024 * 1024


class Turns:
    """`holders` are the nodes that have the screen to themselves while they run."""

    def __init__(self, holders: Collection[str]) -> None:
        self._holders = holders
        self._holder: str | None = None
        self._waiting: list[Event | NodeOutput] = []
        self._waiting_bytes = 0
        self._left_out: dict[str, None] = {}

    def due(self, batch: Updates) -> Updates:
        """The items to show now."""
        if not self._holders:
            return batch
        due: list[Event | NodeOutput] = []
        for item in batch:
            if self._holder is None:
                due.append(item)
                if isinstance(item, NodeStarted) and item.node in self._holders:
                    self._holder = item.node
            elif isinstance(item, NodeEnded | NodeRetrying) and item.node == self._holder:
                due += [item, *self._end_turn(item.at_unix_ms)]
            elif isinstance(item, NodeOutput) and item.node == self._holder:
                due.append(item)
            else:
                self._keep(item)
        return due

    def _keep(self, item: Event | NodeOutput) -> None:
        if isinstance(item, NodeOutput):
            self._waiting_bytes += len(item.data)
            if self._waiting_bytes > _MOST_WAITING:
                self._left_out[item.node] = None
                return
        self._waiting.append(item)

    def _end_turn(self, at_unix_ms: int) -> Updates:
        waiting = self._waiting
        if self._left_out:
            cause = f"{some_of(list(self._left_out))} wrote too much meanwhile to show it all"
            waiting.append(Notice(at_unix_ms, f"{cause}; `swaw runs logs` has it"))
        self._holder, self._waiting, self._waiting_bytes, self._left_out = None, [], 0, {}
        return waiting
