"""The stream of events from a Run to the one who started it."""

import asyncio
from collections.abc import Callable

from swaw_async.protocol.events import Event
from swaw_async.protocol.records import NodeOutput

_HIGH_WATER = 1024 * 1024
_ITEM_WEIGHT = 128


class Feed:
    """Events never wait for the reader. Output does: modules are paused while it piles up."""

    def __init__(self, with_output: bool) -> None:
        self.with_output = with_output
        self._items: list[Event | NodeOutput] = []
        self._backlog = 0
        self._arrived = asyncio.Event()
        self._waiting_for_room: list[Callable[[], None]] = []
        self._ended = self._abandoned = False

    @property
    def is_congested(self) -> bool:
        return self._backlog >= _HIGH_WATER

    def put(self, item: Event | NodeOutput) -> None:
        if not self._abandoned:
            self._items.append(item)
            if isinstance(item, NodeOutput):
                self._backlog += len(item.data) + _ITEM_WEIGHT
            self._arrived.set()

    def when_ready(self, resume: Callable[[], None]) -> None:
        if self.is_congested:
            self._waiting_for_room.append(resume)
        else:
            resume()

    def end(self) -> None:
        self._ended = True
        self._arrived.set()

    def abandon(self) -> None:
        """Nobody will read any more, so nothing must wait for that."""
        self._abandoned = True
        self._take()

    async def take(self) -> list[Event | NodeOutput]:
        """All that has piled up; nothing once the Run has ended."""
        while not self._items and not self._ended:
            self._arrived.clear()
            await self._arrived.wait()
        return self._take()

    def _take(self) -> list[Event | NodeOutput]:
        items, self._items, self._backlog = self._items, [], 0
        waiting, self._waiting_for_room = self._waiting_for_room, []
        for resume in waiting:
            resume()
        return items
