"""Remembers the outlines of recent plans, and hands one out only while its files are unchanged."""

import threading
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.read_stamps import ReadStamps
from swaw_async.planner.outline import Outline
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.names import Target

# Room for the outline of 100,000 nodes.
_BUDGET = 320 * 1024 * 1024
_MOST_ENTRIES = 32
_Key = tuple[Layout, Target, tuple[str, ...], tuple[str, ...], bool]


class _Entry(NamedTuple):
    outline: Outline
    stamps: ReadStamps

    @property
    def weight(self) -> int:
        """About how many bytes the entry keeps in memory."""
        steps, edges = self.outline.steps, self.outline.edges
        objects = 400 * len(self.stamps) + 1000 * len(steps) + 100 * len(edges)
        return objects + 2 * self.stamps.file_bytes


def _key(layout: Layout, request: PlanRequest) -> _Key:
    return layout, request.target, request.names, request.skip, request.closed


class OutlineCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # The least recently used comes first.
        self._entries: dict[_Key, _Entry] = {}

    def find(self, layout: Layout, request: PlanRequest) -> Outline | None:
        key = _key(layout, request)
        entry = self._entries.get(key)
        if entry is None:
            return None
        if entry.outline.holds_for(request.caller.environment) and entry.stamps.are_unchanged():
            self._put(key, entry)
            return entry.outline
        with self._lock:
            self._entries.pop(key, None)
        return None

    def keep(
        self, layout: Layout, request: PlanRequest, outline: Outline, stamps: ReadStamps
    ) -> None:
        entry = _Entry(outline, stamps)
        if stamps.are_trustworthy and entry.weight <= _BUDGET:
            self._put(_key(layout, request), entry)

    def _put(self, key: _Key, entry: _Entry) -> None:
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = entry
            while self._is_overfull():
                del self._entries[next(iter(self._entries))]

    def _is_overfull(self) -> bool:
        weight = sum(entry.weight for entry in self._entries.values())
        return weight > _BUDGET or len(self._entries) > _MOST_ENTRIES
