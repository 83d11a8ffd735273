"""WfFormat, the JSON format of WfCommons, reduced to a graph and its run times.

Schema 1.5 has the graph in `workflow.specification` and the times in `workflow.execution`.
Before that both were in one list: `workflow.tasks`, or until 1.2 `workflow.jobs`.
"""

import graphlib
from collections import Counter
from dataclasses import replace
from typing import Annotated, NamedTuple

from pydantic import ConfigDict, Field

from swaw_async.protocol.documents import Document, parse_json
from swaw_async.protocol.durations import MAX_SECONDS
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.text import INVALID

WFFORMAT_LIMIT = 256 * 1024 * 1024
_SHOWN_LOOP = 20

_Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS, allow_inf_nan=False)]


class _WfObject(Document):
    model_config = ConfigDict(extra="ignore")


class _WfTask(_WfObject):
    id: str | None = None
    name: str | None = None
    parents: list[str] = Field(default_factory=list)
    children: list[str] = Field(default_factory=list)
    seconds: _Seconds | None = Field(None, alias="runtimeInSeconds")
    runtime: _Seconds | None = None


class _WfSection(_WfObject):
    tasks: list[_WfTask] = Field(default_factory=list)


class _WfWorkflow(_WfSection):
    jobs: list[_WfTask] = Field(default_factory=list)
    specification: _WfSection | None = None
    execution: _WfSection | None = None


class _WfInstance(_WfObject):
    workflow: _WfWorkflow | None = None


class Workflow(NamedTuple):
    """Every task with its parents, in a topological order, and the run times that are known."""

    parents: dict[str, list[str]]
    seconds: dict[str, float]


def parse_wfformat(raw: bytes) -> Workflow:
    try:
        workflow = parse_json(raw, _WfInstance).workflow or _WfWorkflow()
    except Refusal as refusal:
        # A key's first line says nothing about which item of a list is meant.
        problems = [replace(p, line=None) if "(item" in p.message else p for p in refusal.problems]
        raise Refusal(*problems) from None
    if workflow.specification:
        tasks = workflow.specification.tasks
        ids = _distinct([task.id or task.name for task in tasks])
        executed = workflow.execution.tasks if workflow.execution else []
        timed = {task.id or task.name: task for task in executed}
    else:
        tasks = workflow.tasks or workflow.jobs
        names = [task.name or task.id for task in tasks]
        ids = _distinct(names if len(set(names)) == len(names) else [t.id or t.name for t in tasks])
        timed = dict(zip(ids, tasks, strict=True))
    times = {one: t.runtime if t.seconds is None else t.seconds for one, t in timed.items()}
    seconds = {one: time for one in ids if (time := times.get(one)) is not None}
    return Workflow(_in_order(_parents(dict(zip(ids, tasks, strict=True)))), seconds)


def _distinct(ids: list[str | None]) -> list[str]:
    if not ids:
        places = "workflow.specification.tasks, workflow.tasks or workflow.jobs"
        raise refuse(INVALID, f"there is no task in {places}; name a WfFormat file")
    for place, one in enumerate(ids, 1):
        if not one:
            raise refuse(INVALID, f"task {place} has neither an id nor a name; give it one")
    named = list(filter(None, ids))
    ((commonest, count),) = Counter(named).most_common(1)
    if count > 1:
        raise refuse(INVALID, f"{count} tasks are called {quoted(commonest)}; give each its own id")
    return named


def _parents(tasks: dict[str, _WfTask]) -> dict[str, list[str]]:
    """The parents of each task. An edge counts whichever of its ends declares it."""
    known = {task.id: one for one, task in tasks.items()} | {one: one for one in tasks}
    parents: dict[str, list[str]] = {one: [] for one in tasks}
    for one, task in tasks.items():
        for other in (*task.parents, *task.children):
            if other not in known:
                message = f"the task {quoted(one)} names {quoted(other)}, which is no task"
                raise refuse("missing-reference", f"{message}; correct or remove it", one)
        parents[one] += [known[parent] for parent in task.parents]
        for child in task.children:
            parents[known[child]].append(one)
    return {one: list(dict.fromkeys(found)) for one, found in parents.items()}


def _in_order(parents: dict[str, list[str]]) -> dict[str, list[str]]:
    # Named first without their edges, so that tasks which are ready together keep the file's order.
    sorter = graphlib.TopologicalSorter[str](dict.fromkeys(parents, ()))
    for one, before in parents.items():
        sorter.add(one, *before)
    try:
        return {one: parents[one] for one in sorter.static_order()}
    except graphlib.CycleError as error:
        loop: list[str] = error.args[1]
    shown = " -> ".join(map(quoted, loop[:_SHOWN_LOOP]))
    if len(loop) > _SHOWN_LOOP:
        shown += " -> ..."
    message = f"these tasks wait in a cycle: {shown}; remove one of these edges"
    raise refuse("cycle", message, *loop[:-1])
