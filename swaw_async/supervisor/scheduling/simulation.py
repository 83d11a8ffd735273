"""Drives the scheduler with a virtual clock, so that "what if" costs no Run."""

import heapq
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from swaw_async.protocol import reasons
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import NodeResult
from swaw_async.supervisor.scheduling import workload
from swaw_async.supervisor.scheduling.capacity import Capacity
from swaw_async.supervisor.scheduling.instructions import Delay, Settle, Start, Stop
from swaw_async.supervisor.scheduling.scheduler import Scheduler
from swaw_async.supervisor.scheduling.workload import Policy, Task


class SimulatedAttempt(NamedTuple):
    """One attempt of a node. Times are seconds since the Run began."""

    node: str
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Simulation:
    """How a Run would go. Times are in seconds.

    The bound and the critical path are those of the work that is done, so they leave out what a
    failure blocks, and count each attempt of a node that is retried.
    """

    jobs: int
    makespan: float
    lower_bound: float
    work: float
    critical_path: tuple[str, ...]
    # The callables without a known duration.
    guessed: tuple[str, ...] = field(repr=False)
    # In the order in which they start.
    attempts: tuple[SimulatedAttempt, ...] = field(repr=False)
    nodes: Mapping[str, NodeResult] = field(repr=False)

    @property
    def slot_use(self) -> float:
        """The share of the slots' time in which they are busy, from 0 to 1."""
        return min(1.0, self.work / (self.jobs * self.makespan)) if self.makespan else 0.0

    @property
    def blocked(self) -> list[str]:
        """The nodes that a failure keeps from running."""
        return [one for one, result in self.nodes.items() if result.state == "blocked"]

    def to_json(self) -> dict[str, Any]:
        return {
            "jobs": self.jobs,
            "makespanSeconds": self.makespan,
            "lowerBoundSeconds": self.lower_bound,
            "workSeconds": self.work,
            "slotUse": self.slot_use,
            "criticalPath": list(self.critical_path),
            "blocked": self.blocked,
            "nodes": {
                one: {key: node.to_json()[key] for key in ("state", "reason", "blockedBy")}
                for one, node in self.nodes.items()
            },
            "attempts": [
                {"node": node, "startSeconds": start, "endSeconds": end}
                for node, start, end in self.attempts
            ],
        }


def simulate_tasks(
    tasks: Sequence[Task],
    known: Mapping[str, float],
    jobs: int,
    policy: Policy,
    failing: Collection[str] = (),
    fail_fast: bool = False,
) -> Simulation:
    """Simulates a Run. Every attempt of a `failing` node takes its whole time, and then fails.

    A service's time is that until it is ready, and the Run ends when only services are left.
    """
    tasks = [_as_simulated(task) for task in tasks]
    expected = workload.expected_durations(tasks, known)
    priorities = workload.priorities(tasks, expected, policy)
    scheduler = Scheduler(tasks, priorities, Capacity(jobs), fail_fast)
    now = 0.0
    worked = [0.0] * len(tasks)
    attempts: list[SimulatedAttempt] = []
    results: dict[int, NodeResult] = {}
    tries = [0] * len(tasks)
    # What falls due at the same time happens in the order in which it began.
    pending: list[tuple[float, int, Start | Delay | Stop]] = []
    sequence = itertools.count()
    instructions = scheduler.begin()
    while True:
        for instruction in instructions:
            index = instruction.task
            if isinstance(instruction, Start):
                seconds = min(expected[index], tasks[index].settings.timeout or expected[index])
                worked[index] += seconds
                tries[index] = instruction.attempt
                attempts.append(SimulatedAttempt(tasks[index].id, now, now + seconds))
                heapq.heappush(pending, (now + seconds, next(sequence), instruction))
            elif isinstance(instruction, Delay):
                heapq.heappush(pending, (now + instruction.seconds, next(sequence), instruction))
            elif isinstance(instruction, Stop):
                heapq.heappush(pending, (now, next(sequence), instruction))
            elif isinstance(instruction, Settle):
                _, state, reason, blocker = instruction
                result = NodeResult(state, reason, blocked_by=blocker, attempts=tries[index])
                results[index] = result
        if scheduler.finished:
            break
        if not pending:
            instructions = scheduler.cancel()
            continue
        now, _, due = heapq.heappop(pending)
        failure = _failure(tasks[due.task], known, failing)
        if isinstance(due, Delay):
            instructions = scheduler.retry_due(due.task)
        elif isinstance(due, Stop):
            instructions = scheduler.ended(due.task, False, reasons.CANCELLED)
        elif tasks[due.task].service and failure is None:
            instructions = scheduler.became_ready(due.task)
        else:
            instructions = scheduler.ended(due.task, failure is None, failure)
    path = workload.longest_path(tasks, worked)
    return Simulation(
        jobs,
        now,
        # Sums in another order round differently, and could put the bound above the makespan.
        min(now, workload.lower_bound(tasks, worked, jobs)),
        workload.slot_seconds(tasks, worked, jobs),
        tuple(tasks[index].id for index in path if tries[index]),
        tuple(one.id for one in tasks if not (one.is_join or one.skipped or one.id in known)),
        tuple(attempts),
        {tasks[index].id: results[index] for index in sorted(results)},
    )


def _as_simulated(task: Task) -> Task:
    """With no other Run, a lock is a pool of one. With no items, a template is one instance."""
    if task.reads_items:
        return task._replace(reads_items=False)
    if not task.settings.locks:
        return task
    return task._replace(settings=workload.with_pools_of_one(task.settings, task.settings.locks))


def _failure(task: Task, known: Mapping[str, float], failing: Collection[str]) -> Reason | None:
    """Why an attempt would fail. Only a known duration can foretell a timeout, not a guess."""
    timeout = task.settings.timeout
    if timeout is not None and known.get(task.id, 0.0) > timeout:
        return reasons.TIMEOUT
    return reasons.EXIT if task.id in failing else None
