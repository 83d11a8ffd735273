"""Finds the nodes that the names after `swaw run` stand for."""

from dataclasses import replace

from swaw_async.client.locate import TASK_FILE
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Refusal, nearest, quoted, refuse
from swaw_async.protocol.names import CORE, METHODS, Target
from swaw_async.protocol.tasks.task_file import id_of_task, task_name


def with_ids(maps: SkillMaps, request: PlanRequest) -> PlanRequest:
    """The request with ids for its names, and for those that it skips."""
    ids = [id_of(maps, name, is_later=at > 0) for at, name in enumerate(request.names)]
    names = tuple(dict.fromkeys(ids))
    skip = tuple(known_id(maps, name) or name for name in request.skip)
    return replace(request, target=Target(names[0], "tree"), names=names, skip=skip)


def id_of(maps: SkillMaps, name: str, *, is_later: bool = False) -> str:
    """`is_later` says that another name stands before this, which may be meant as its argument."""
    if found := known_id(maps, name):
        return found
    maps.raise_problems()
    raise _unknown(maps, name, is_later)


def known_id(maps: SkillMaps, written: str) -> str | None:
    name = written.removesuffix("/")
    ids = [id_of_task(name), name] if "/" in name else [id_of_task(name)]
    if name.startswith(f"{CORE}/"):
        ids.reverse()
    tasks = maps.task_view.tasks.nodes if maps.task_view else ()
    known = (one for one in ids if template_id(one) in tasks or maps.exists(template_id(one)))
    return next(known, None)


def _unknown(maps: SkillMaps, name: str, is_later: bool) -> Refusal:
    node, _, last = name.rpartition("/.")
    if last in METHODS and (found := known_id(maps, node)):
        step = f"a method needs no `run`: write `swaw {found}/.{last}`"
        return refuse("invalid-target", f"{quoted(name)} is no name; {step}")
    above, _, last = name.rpartition("/")
    holder = known_id(maps, above) if above and "@" not in last else None
    if holder and maps.require(template_id(holder)).flow.each:
        step = f"for an instance, write {task_name(holder)}/@{last}"
        return refuse("unknown-node", f"there is no node {quoted(name)}; {step}", name)
    if maps.task_view is None:
        match = maps.nearest_id(id_of_task(task_name(name)))
        lacks, listing = f"there is no node {quoted(name)}", f"`swaw {CORE}/.help` lists the nodes"
    else:
        match = nearest(name.replace(":", "/"), map(task_name, maps.task_view.tasks.nodes))
        lacks = f"{TASK_FILE} has no task {quoted(name)}"
        listing = "`swaw` lists the tasks"
    step = f"did you mean {task_name(match)}?" if match else listing
    if is_later:
        lacks += " (a value is written name=value, and a task's own arguments go after --)"
    return refuse("unknown-node", f"{lacks}; {step}", name)
