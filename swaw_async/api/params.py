"""The parameters that a call's nodes declare. These functions read files, so use `off_loop`."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.tasks.access import read_maps
from swaw_async.planner.build import Planner
from swaw_async.planner.inheritance import Inheritance
from swaw_async.planner.params.item_names import ItemNames
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import Target
from swaw_async.protocol.params import Param


class CallParams(NamedTuple):
    """For each name, the different ways in which the call's nodes declare it."""

    declared: dict[str, list[Param]]
    # The declared names to which an item may give the value.
    from_items: set[str]
    has_items: bool


def unconditional_planner(maps: SkillMaps, target: Target, names: Sequence[str]) -> Planner:
    """Every `when` counts as true for it, so the caller's variables do not matter."""
    request = PlanRequest(target, Caller(maps.layout.project, {}), names=tuple(names))
    return Planner(maps, request, unconditional=True)


def names_from_items(inheritance: Inheritance, node: Node) -> list[str]:
    """Those of a node's parameters to which an item may give the value."""
    declared = inheritance.settings(node).params
    of_items = ItemNames(inheritance.each_owners(node), declared)
    return [name for name in declared if name in of_items]


def params_of_call(layout: Layout, target: Target, names: Sequence[str]) -> CallParams:
    """The parameters of a call, also where its plan is refused for want of them."""

    def read(maps: SkillMaps) -> CallParams:
        planner = unconditional_planner(maps, target, names)
        inheritance, nodes = planner.inheritance, _callables(maps, planner)
        declared: dict[str, list[Param]] = {}
        for node in nodes:
            for name, param in inheritance.settings(node).params.items():
                if param not in declared.setdefault(name, []):
                    declared[name].append(param)
        with_items = [node for node in nodes if inheritance.each_owners(node)]
        from_items = {name for node in with_items for name in names_from_items(inheritance, node)}
        return CallParams(declared, from_items, bool(with_items))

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
