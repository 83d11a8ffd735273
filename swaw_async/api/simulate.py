"""Asks "what if" of a plan or of a WfFormat file, and runs nothing."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.cache.durations import read_durations
from swaw_async.planner.plan import Plan
from swaw_async.protocol import reasons
from swaw_async.protocol.durations import MAX_SECONDS
from swaw_async.protocol.errors import Refusal, nearest, quoted, refuse
from swaw_async.protocol.spreading import spread_skips
from swaw_async.protocol.text import INVALID
from swaw_async.protocol.wfformat import WFFORMAT_LIMIT, parse_wfformat
from swaw_async.supervisor.scheduling import workload
from swaw_async.supervisor.scheduling.simulation import Simulation, simulate_tasks
from swaw_async.supervisor.scheduling.workload import Policy, Task, critical_path, first_come

POLICIES = {"critical-path": critical_path, "first-come": first_come, "fcfs": first_come}
_SUGGESTION_CANDIDATES = 5000


class Subject(NamedTuple):
    """What is simulated: the tasks, and the durations that are known."""

    tasks: Sequence[Task]
    known: Mapping[str, float]

    def simulate(
        self, jobs: int, policy: Policy, fail: Collection[str], fail_fast: bool
    ) -> Simulation:
        _require_callables(self.tasks, fail)
        return simulate_tasks(self.tasks, self.known, jobs, policy, frozenset(fail), fail_fast)


def _require_callables(tasks: Sequence[Task], ids: Collection[str]) -> None:
    callables = dict.fromkeys(task.id for task in tasks if not task.is_join)
    for one in ids:
        if one not in callables:
            some = list(callables)[:_SUGGESTION_CANDIDATES]
            by_case = {known.lower(): known for known in some}
            match = by_case.get(nearest(one, by_case) or "")
            step = f"did you mean {quoted(match)}?" if match else f"name one like {quoted(some[0])}"
            message = f"{quoted(one)} is not among the callables that are simulated; {step}"
            raise refuse("unknown-node", message, one)


def subject_of_plan(plan: Plan, history: DataHome | None) -> Subject:
    tasks = workload.tasks_of(plan)
    known = read_durations(history.layout, [task.id for task in tasks]) if history else {}
    return Subject(tasks, known)


def subject_of_file(path: str, skip: Collection[str] = ()) -> Subject:
    if not os.path.isfile(path):
        cause = "this is no regular file" if os.path.exists(path) else "there is no such file"
        raise refuse("io", f"{cause}; name a WfFormat file", file=path)
    if os.path.getsize(path) > WFFORMAT_LIMIT:
        message = f"the file is larger than {WFFORMAT_LIMIT >> 20} MiB; leave out its file lists"
        raise refuse(INVALID, message, file=path)
    try:
        with open(path, "rb") as file:
            workflow = parse_wfformat(file.read())
    except Refusal as refusal:
        raise refusal.at(path) from None
    successors: dict[str, list[int]] = {one: [] for one in workflow.parents}
    for index, parents in enumerate(workflow.parents.values()):
        for parent in parents:
            successors[parent].append(index)
    edges = ((parent, one) for one, parents in workflow.parents.items() for parent in parents)
    skipped = spread_skips(dict.fromkeys(skip, reasons.REQUESTED), edges)
    tasks = [Task(one, after, skipped=skipped.get(one)) for one, after in successors.items()]
    _require_callables(tasks, skip)
    return Subject(tasks, workflow.seconds)


async def simulate(
    graph: Plan | str | os.PathLike[str],
    *,
    jobs: int,
    history: DataHome | None = None,
    durations: Mapping[str, float] | None = None,
    policy: Policy = critical_path,
    fail: Sequence[str] = (),
    fail_fast: bool = False,
) -> Simulation:
    """How a Run of a plan, or of the WfFormat file at a path, would go.

    A plan's durations are those of the earlier Runs in `history`, and a file's are its own.
    `durations`, in seconds by id, replace either. The nodes in `fail` fail at every attempt.
    """
    if jobs < 1:
        raise refuse("usage", f"jobs is {jobs}; give a whole number from 1")
    given = dict(durations or {})
    for one, seconds in given.items():
        if not 0 <= seconds <= MAX_SECONDS:
            message = f"the duration of {quoted(one)} is {seconds}; give seconds, from 0 to a year"
            raise refuse("usage", message, one)

    def work() -> Simulation:
        if isinstance(graph, Plan):
            tasks, known = subject_of_plan(graph, history)
        else:
            tasks, known = subject_of_file(os.fspath(graph))
        _require_callables(tasks, given)
        failing = (fail,) if isinstance(fail, str) else fail
        return Subject(tasks, {**known, **given}).simulate(jobs, policy, failing, fail_fast)

    return await off_loop(work)
