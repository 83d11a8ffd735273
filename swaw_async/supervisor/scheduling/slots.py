"""The Run's slots and pools, and the ready tasks that wait for them."""

import heapq
import itertools
from collections.abc import Sequence

from swaw_async.supervisor.scheduling.workload import Task

# A task in a queue: its negated priority, its number of arrival, and its index.
_Entry = tuple[float, int, int]


class Slots:
    def __init__(self, tasks: Sequence[Task], priorities: Sequence[float], jobs: int) -> None:
        self._tasks, self._priorities, self._jobs = tasks, priorities, jobs
        self._room: dict[str, int] = {}
        for task in tasks:
            for pool, size in task.settings.pools.items():
                self._room[pool] = min(size, self._room.get(pool, size))
        self._ready: list[_Entry] = []
        # These are ready too, but wait for room in a pool.
        self._parked: dict[str, list[_Entry]] = {pool: [] for pool in self._room}
        self._arrival = itertools.count()
        # The tasks that hold a slot, in the order in which they took it.
        self.holders: dict[int, None] = {}

    def queue(self, index: int) -> None:
        heapq.heappush(self._ready, (-self._priorities[index], next(self._arrival), index))

    def empty_queue(self) -> None:
        self._ready = []
        self._parked = {pool: [] for pool in self._room}

    def take_next(self) -> int | None:
        """Gives a slot to the first task in the queue that has room, and returns it."""
        while self._ready and len(self.holders) < self._jobs:
            entry = heapq.heappop(self._ready)
            index = entry[2]
            pools = self._tasks[index].settings.pools
            for pool in pools:
                if not self._room[pool]:
                    heapq.heappush(self._parked[pool], entry)
                    break
            else:
                self.holders[index] = None
                for pool in pools:
                    self._room[pool] -= 1
            # A pool with room always has one of its waiters among the ready.
            for pool in pools:
                self._unpark(pool)
            if index in self.holders:
                return index
        return None

    def give_back(self, index: int) -> None:
        del self.holders[index]
        for pool in self._tasks[index].settings.pools:
            self._room[pool] += 1
            self._unpark(pool)

    def _unpark(self, pool: str) -> None:
        if self._room[pool] and self._parked[pool]:
            heapq.heappush(self._ready, heapq.heappop(self._parked[pool]))
