"""A recorded plan together with the instances that its journal has."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.events import FannedOut

_Json = dict[str, Any]


def is_ordered(plan: _Json) -> bool:
    """Whether each node is there once, and each edge leads from one of them to a later one."""
    place = {node["id"]: index for index, node in enumerate(plan["nodes"])}
    return len(place) == len(plan["nodes"]) and all(
        place.get(edge["from"], len(place)) < place.get(edge["to"], -1) for edge in plan["edges"]
    )


def with_growth(plan: _Json, events: Sequence[FannedOut]) -> _Json:
    """The plan as it is if the events do not fit it, since one of them is then damaged."""
    with contextlib.suppress(KeyError, RecursionError):
        if is_ordered(grown := _grown(plan, events)):
            return grown
    return plan


def _grown(plan: _Json, events: Sequence[FannedOut]) -> _Json:
    """Instances come just before their template, which keeps the order topological."""
    instances: dict[str, list[_Json]] = {}
    edges = list(plan["edges"])
    for event in events:
        by_map_id = {template_id(one): instances.setdefault(one, []) for one in event.templates}
        for node in event.nodes:
            by_map_id[template_id(node["id"])].append(node)
        edges += event.edges

    def in_order(nodes: list[_Json]) -> Iterator[_Json]:
        for node in nodes:
            if node["id"] in instances:
                yield from in_order(instances[node["id"]])
                join: _Json = {"callable": False, "moduleRelease": None, "arguments": []}
                yield {"id": node["id"], "role": node["role"], **join}
            else:
                yield node

    nodes = list(in_order(plan["nodes"]))
    place = {node["id"]: index for index, node in enumerate(nodes)}
    return {**plan, "nodes": nodes, "edges": sorted(edges, key=lambda edge: place[edge["from"]])}
