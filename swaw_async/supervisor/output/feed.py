"""The stream of events from a Run to the one who started it."""

from collections.abc import Callable

import anyio

from swaw_async.protocol.events import Event
from swaw_async.protocol.records import NodeOutput

_MAX_BACKLOG = 1024 * 1024
_ITEM_OVERHEAD = 128


class Feed:
    """Queues events and output for a Run's one reader. Piled-up output pauses the modules."""

    def __init__(self, with_output: bool) -> None:
        self.with_output = with_output
        self._items: list[Event | NodeOutput] = []
        self._backlog = 0
        self._arrived = anyio.Event()
        self._waiting_for_room: list[Callable[[], None]] = []
        self._ended = self._abandoned = False

    @property
    def is_congested(self) -> bool:
        return self._backlog >= _MAX_BACKLOG

    def put(self, item: Event | NodeOutput) -> None:
        if not self._abandoned:
            self._items.append(item)
            if isinstance(item, NodeOutput):
                self._backlog += len(item.data) + _ITEM_OVERHEAD
            self._arrived.set()

    def when_ready(self, resume: Callable[[], None]) -> None:
        """Calls back once the reader has caught up. Call it only while the feed is congested."""
        self._waiting_for_room.append(resume)

    def end(self) -> None:
        self._ended = True
        self._arrived.set()

    def abandon(self) -> None:
        """Drops all items from here on, so that no module waits for a reader who has gone."""
        self._abandoned = True
        self._take()

    async def take(self) -> list[Event | NodeOutput]:
        """All that has piled up; nothing once the Run has ended."""
        while not self._items and not self._ended:
            if self._arrived.is_set():
                self._arrived = anyio.Event()
            await self._arrived.wait()
        return self._take()

    def _take(self) -> list[Event | NodeOutput]:
        items, self._items = self._items, []
        self._backlog = 0
        waiting, self._waiting_for_room = self._waiting_for_room, []
        for resume in waiting:
            resume()
        return items
