"""A plan reduced to what scheduling needs, and the priorities worked out from it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from swaw_async.planner.plan import Plan
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.settings import DEFAULTS, Settings


class Task(NamedTuple):
    """A node for the scheduler. Tasks name each other by their index in a topological order."""

    id: str
    hard: Sequence[int] = ()
    soft: Sequence[int] = ()
    is_join: bool = False
    skipped: Reason | None = None
    settings: Settings = DEFAULTS
    cleans: Sequence[int] = ()


class Candidate(NamedTuple):
    """What a policy knows of a node. Times are expected seconds."""

    id: str
    duration: float
    remaining_path: float
    dependents: int


# Among ready nodes the highest number starts first; equals start in the order they became ready.
Policy = Callable[[Candidate], float]


def critical_path(node: Candidate) -> float:
    """The node with the longest remaining path goes first."""
    return node.remaining_path


def first_come(node: Candidate) -> float:
    """The node that has been ready longest goes first."""
    return 0.0


def tasks_of(plan: Plan) -> list[Task]:
    place = {node.id: index for index, node in enumerate(plan.nodes)}
    hard: list[list[int]] = [[] for _ in plan.nodes]
    soft: dict[str, list[int]] = {}
    for before, after, _, is_hard in plan.edges:
        successors = hard[place[before]] if is_hard else soft.setdefault(before, [])
        successors.append(place[after])
    return [
        Task(
            node.id,
            successors,
            soft.get(node.id, ()),
            not node.callable,
            node.skipped,
            node.settings,
            [place[owner] for owner in node.cleans] if node.cleans else (),
        )
        for node, successors in zip(plan.nodes, hard, strict=True)
    ]


def expected_durations(tasks: Sequence[Task], known: Mapping[str, float]) -> list[float]:
    """Each task's seconds. One that never ran gets the median of the others, or one second."""
    typical = 1.0
    if known:
        import statistics

        typical = statistics.median(known.values())
    return [0.0 if one.is_join or one.skipped else known.get(one.id, typical) for one in tasks]


def remaining_paths(tasks: Sequence[Task], durations: Sequence[float]) -> list[float]:
    """For each task, the longest chain of work that begins with it."""
    paths = [0.0] * len(tasks)
    for index in reversed(range(len(tasks))):
        task = tasks[index]
        longest = max([paths[one] for one in (*task.hard, *task.soft)], default=0.0)
        paths[index] = durations[index] + longest
    return paths


def longest_path(tasks: Sequence[Task], durations: Sequence[float]) -> list[int]:
    """The chain of tasks with the most work."""
    paths = remaining_paths(tasks, durations)
    chain: list[int] = []
    choices: Sequence[int] = range(len(tasks))
    while choices:
        chain.append(index := max(choices, key=paths.__getitem__))
        choices = (*tasks[index].hard, *tasks[index].soft)
    return chain


def priorities(tasks: Sequence[Task], durations: Sequence[float], policy: Policy) -> list[float]:
    paths = remaining_paths(tasks, durations)
    if policy is critical_path:
        return paths
    ranks = []
    for task, seconds, path in zip(tasks, durations, paths, strict=True):
        candidate = Candidate(task.id, seconds, path, len(task.hard) + len(task.soft))
        ranks.append(0.0 if task.is_join else float(policy(candidate)))
    return ranks


def lower_bound(tasks: Sequence[Task], durations: Sequence[float], jobs: int) -> float:
    """The time that no schedule beats: the longest path, or all the work shared evenly."""
    return max(max(remaining_paths(tasks, durations), default=0.0), sum(durations) / jobs)
