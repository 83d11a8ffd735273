"""What a front end can tell before a Run: the values that it takes, and what it would reuse."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.tasks.access import read_maps
from swaw_async.planner.build import Planner
from swaw_async.planner.params.item_names import ItemNames
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import Target
from swaw_async.protocol.params import Param
from swaw_async.supervisor.calls import Rerun
from swaw_async.supervisor.data.cache.options import cache_options
from swaw_async.supervisor.data.resume_preview import Expected as Expected
from swaw_async.supervisor.data.resume_preview import ResumePreview
from swaw_async.supervisor.data.reuse import WITHOUT_SOURCES as WITHOUT_SOURCES
from swaw_async.supervisor.data.reuse import EarlierResults, Supplied
from swaw_async.supervisor.data.run_state import RunState


class CallParams(NamedTuple):
    """For each name, the different ways in which the call's nodes declare it."""

    declared: dict[str, list[Param]]
    # The declared names to which an item may give the value.
    from_items: set[str]
    has_items: bool


def params_of_call(layout: Layout, target: Target, names: Sequence[str]) -> CallParams:
    """The parameters of a call, also where its plan is refused for want of them. It blocks."""

    def read(maps: SkillMaps) -> CallParams:
        # Every `when` counts as true here, so the caller's variables do not matter.
        request = PlanRequest(target, Caller(layout.project, {}), names=tuple(names))
        planner = Planner(maps, request, unconditional=True)
        declared: dict[str, list[Param]] = {}
        from_items: set[str] = set()
        has_items = False
        for node in _callables(maps, planner):
            params = planner.inheritance.settings(node).params
            for name, param in params.items():
                if param not in declared.setdefault(name, []):
                    declared[name].append(param)
            if owners := planner.inheritance.each_owners(node):
                of_items, has_items = ItemNames(owners, params), True
                from_items.update(name for name in params if name in of_items)
        return CallParams(declared, from_items, has_items)

    with contextlib.suppress(Refusal):  # The plan says what is wrong.
        return read_maps(layout, read)
    return CallParams({}, set(), False)


def _callables(maps: SkillMaps, planner: Planner) -> list[Node]:
    request = planner.request
    roots = [maps.require(one) for one in request.names or [request.target.node]]
    if request.target.method == "node":
        return roots
    planner.participants.gather(roots)
    return list(planner.participants.callables.values())


async def preview_resume(layout: Layout, rerun: Rerun) -> dict[str, Expected]:
    """For each callable that is not skipped: whether its result would be reused, or why not."""
    plan, directory = rerun.plan, layout.path("runs", rerun.source_run_id)
    found = rerun.reusable, rerun.declined, rerun.reuse_all, rerun.forced
    earlier = EarlierResults(*found, for_instances=rerun.for_instances)
    caching = cache_options(layout, plan.request.caller, rerun.options)
    return await ResumePreview(
        RunState(layout, plan, directory, caching, earlier, Supplied())
    ).make()
