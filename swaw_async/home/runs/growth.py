"""A recorded plan together with the instances that its journal has."""

from collections.abc import Iterator, Sequence
from typing import Any

from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.events import FannedOut

_Json = dict[str, Any]


def with_growth(plan: _Json, events: Sequence[FannedOut]) -> _Json:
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
