"""What earlier Runs suggest about this one: who goes first, and how long it will take."""

from collections.abc import Mapping

from swaw_async.home.cache.durations import read_durations
from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan
from swaw_async.protocol.records import NodeResult
from swaw_async.protocol.spreading import spread
from swaw_async.supervisor.scheduling.workload import (
    Policy,
    expected_durations,
    lower_bound,
    priorities,
    tasks_of,
)


class Forecast:
    def __init__(self, layout: Layout, plan: Plan, jobs: int, policy: Policy) -> None:
        self.jobs = jobs
        self.tasks = tasks_of(plan)
        ids = [task.id for task in self.tasks]
        known = {} if plan.mode == "node" else read_durations(layout, ids)
        self._has_history = bool(known)
        self.durations = expected_durations(self.tasks, known)
        self.priorities = priorities(self.tasks, self.durations, policy)

    def time_left(
        self, ended: Mapping[str, NodeResult], elapsed: Mapping[int, float]
    ) -> float | None:
        """Seconds, or None without any history. The cost grows with the plan."""
        if not self._has_history:
            return None
        edges = ((task.id, self.tasks[one].id) for task in self.tasks for one in task.hard)
        decided = spread(ended, edges)
        left = [
            0.0 if task.id in decided else max(0.0, self.durations[index] - elapsed.get(index, 0.0))
            for index, task in enumerate(self.tasks)
        ]
        return lower_bound(self.tasks, left, self.jobs)
