"""Decides what starts and how each node ends. Events in, instructions out; no clock, no I/O."""

import heapq
import itertools
from collections import deque
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from swaw_async.protocol import reasons
from swaw_async.protocol.durations import MAX_SECONDS
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import NodeResult, State
from swaw_async.protocol.spreading import pass_down
from swaw_async.supervisor.scheduling.workload import Task

# A task in a queue: its negated priority, its number of arrival, and its index.
_Entry = tuple[float, int, int]


class _Phase(Enum):
    WAITING = auto()
    READY = auto()
    RUNNING = auto()
    DELAYED = auto()
    SETTLED = auto()


class Start(NamedTuple):
    task: int
    attempt: int


class Delay(NamedTuple):
    """Call `retry_due` after so many seconds."""

    task: int
    seconds: float


class Stop(NamedTuple):
    """End a running attempt. It is then reported through `ended`, like any other."""

    task: int
    force: bool


class Settle(NamedTuple):
    """A callable's one final state. It precedes the Start of anything that waited for it."""

    task: int
    state: State
    reason: Reason | None = None
    blocked_by: str | None = None


Instruction = Start | Delay | Stop | Settle


class Scheduler:
    def __init__(
        self, tasks: Sequence[Task], priorities: Sequence[float], jobs: int, fail_fast: bool = False
    ) -> None:
        self._tasks = tasks
        self._priorities = priorities
        self._jobs = jobs
        self._fail_fast = fail_fast
        self._phase = [_Phase.WAITING] * len(tasks)
        self._attempts = [0] * len(tasks)
        self._unsettled = len(tasks)
        self._awaited = [0] * len(tasks)
        self._room: dict[str, int] = {}
        for task in tasks:
            for successor in (*task.hard, *task.soft):
                self._awaited[successor] += 1
            for pool, size in task.settings.pools.items():
                self._room[pool] = min(size, self._room.get(pool, size))
        # The results that have come down hard edges, for tasks that therefore cannot run.
        self._inherited: dict[int, NodeResult] = {}
        self._last_failure: dict[int, Reason] = {}
        self._ready: list[_Entry] = []
        # These are ready too, but wait for room in a pool.
        self._parked: dict[str, list[_Entry]] = {pool: [] for pool in self._room}
        self._arrival = itertools.count()
        self._running: dict[int, None] = {}
        self._delayed: set[int] = set()
        self._undecided: deque[int] = deque()
        self._stopping: Reason | None = None
        self._spares_cleanups = True
        self._instructions: list[Instruction] = []

    @property
    def finished(self) -> bool:
        return self._unsettled == 0

    def begin(self) -> list[Instruction]:
        self._undecided += (index for index, count in enumerate(self._awaited) if count == 0)
        for index, task in enumerate(self._tasks):
            if task.skipped and not task.is_join:
                self._settle(Settle(index, "skipped", task.skipped))
        return self._advance()

    def ended(self, index: int, succeeded: bool, reason: Reason | None) -> list[Instruction]:
        settings = self._tasks[index].settings
        attempts = self._attempts[index]
        if succeeded:
            self._settle(Settle(index, "succeeded", reason))
        elif reason in reasons.RETRIED and attempts <= settings.retries and self._may_start(index):
            self._set_phase(index, _Phase.DELAYED)
            self._last_failure[index] = reason
            seconds = min(settings.retry_delay * 2.0 ** (attempts - 1), MAX_SECONDS)
            self._instructions.append(Delay(index, seconds))
        else:
            self._settle(Settle(index, "failed", reason))
            if self._fail_fast and self._stopping is None:
                self._stop_starting(reasons.FAIL_FAST)
        return self._advance()

    def retry_due(self, index: int) -> list[Instruction]:
        if index in self._delayed:
            self._set_phase(index, _Phase.READY)
        return self._advance()

    def cancel(self, *, force: bool = False, spare_cleanups: bool = True) -> list[Instruction]:
        if force or not spare_cleanups:
            self._spares_cleanups = False
        self._stop_starting(reasons.CANCELLED)
        unwanted = [index for index in self._running if not self._may_start(index)]
        self._instructions += [Stop(index, force) for index in unwanted]
        return self._advance()

    def _may_start(self, index: int) -> bool:
        return self._stopping is None or (self._spares_cleanups and bool(self._tasks[index].cleans))

    def _stop_starting(self, reason: Reason) -> None:
        self._stopping = reason
        self._ready = []
        self._parked = {pool: [] for pool in self._room}
        for index, phase in enumerate(self._phase):
            if phase not in (_Phase.READY, _Phase.DELAYED):
                continue
            if self._may_start(index):
                self._set_phase(index, phase)  # A ready one goes back into the emptied queue.
            elif self._attempts[index] == 0:
                self._settle(Settle(index, "skipped", reason))
            else:
                failure = reason if reason == reasons.CANCELLED else self._last_failure[index]
                self._settle(Settle(index, "failed", failure))

    def _set_phase(self, index: int, phase: _Phase) -> None:
        """The only place where a phase changes, so that queues, pools and counts stay right."""
        self._phase[index] = phase
        self._delayed.discard(index)
        if index in self._running:
            del self._running[index]
            for pool in self._tasks[index].settings.pools:
                self._room[pool] += 1
                self._unpark(pool)
        if phase is _Phase.SETTLED:
            self._unsettled -= 1
        elif phase is _Phase.READY:
            heapq.heappush(self._ready, (-self._priorities[index], next(self._arrival), index))
        elif phase is _Phase.RUNNING:
            self._running[index] = None
            self._attempts[index] += 1
            for pool in self._tasks[index].settings.pools:
                self._room[pool] -= 1
        else:
            self._delayed.add(index)

    def _settle(self, settle: Settle) -> None:
        index, state, reason, blocked_by = settle
        task = self._tasks[index]
        self._set_phase(index, _Phase.SETTLED)
        if not task.is_join:
            self._instructions.append(settle)
        if state != "succeeded":
            result = NodeResult(state, reason, blocked_by=blocked_by)
            for successor in task.hard:
                present = self._inherited.get(successor)
                self._inherited[successor] = pass_down(task.id, result, present)
        for successor in (*task.hard, *task.soft):
            self._awaited[successor] -= 1
            if self._awaited[successor] == 0:
                self._undecided.append(successor)

    def _decide(self, index: int) -> None:
        """Makes a task ready, or settles it unrun, once all its prerequisites have settled."""
        task = self._tasks[index]
        if inherited := self._inherited.pop(index, None):
            self._settle(Settle(index, inherited.state, inherited.reason, inherited.blocked_by))
        elif task.is_join:
            self._settle(Settle(index, "succeeded"))
        elif task.cleans and not any(self._attempts[owner] for owner in task.cleans):
            self._settle(Settle(index, "skipped", reasons.UNNEEDED))
        elif self._may_start(index):
            self._set_phase(index, _Phase.READY)
        else:
            self._settle(Settle(index, "skipped", self._stopping))

    def _advance(self) -> list[Instruction]:
        while self._undecided:
            index = self._undecided.popleft()
            if self._phase[index] is _Phase.WAITING:
                self._decide(index)
        while self._ready and len(self._running) < self._jobs:
            self._try_to_start(heapq.heappop(self._ready))
        if self._unsettled and not self._running and not self._delayed:
            raise AssertionError("the scheduler is unfinished but idle")
        instructions, self._instructions = self._instructions, []
        return instructions

    def _try_to_start(self, entry: _Entry) -> None:
        index = entry[2]
        pools = self._tasks[index].settings.pools
        for pool in pools:
            if not self._room[pool]:
                heapq.heappush(self._parked[pool], entry)
                break
        else:
            self._set_phase(index, _Phase.RUNNING)
            self._instructions.append(Start(index, self._attempts[index]))
        # A pool with room always has one of its waiters among the ready.
        for pool in pools:
            self._unpark(pool)

    def _unpark(self, pool: str) -> None:
        if self._room[pool] and self._parked[pool]:
            heapq.heappush(self._ready, heapq.heappop(self._parked[pool]))
