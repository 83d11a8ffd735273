"""What earlier Runs suggest about this one: who goes first, and how long it will take."""

from collections.abc import Container, Mapping

from swaw_async.home.durations import read_durations
from swaw_async.home.layout import Layout
from swaw_async.planner.plan import Plan
from swaw_async.supervisor.workload import (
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

    def time_left(self, ended: Container[str], elapsed: Mapping[int, float]) -> float | None:
        """Seconds, or None without any history. The cost grows with the plan."""
        if not self._has_history:
            return None
        left = [
            0.0 if task.id in ended else max(0.0, seconds - elapsed.get(index, 0.0))
            for index, (task, seconds) in enumerate(zip(self.tasks, self.durations, strict=True))
        ]
        return lower_bound(self.tasks, left, self.jobs)
