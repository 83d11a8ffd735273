"""Walks over typed edges. None recurses, and each gives the same answer every time."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence

import networkx as nx

from swaw_async.graph.checks.edges import TypedEdge

Outgoing = Mapping[str, Sequence[TypedEdge]]


def outgoing(edges: Iterable[TypedEdge]) -> dict[str, list[TypedEdge]]:
    """The edges that leave each node; both ends of every edge are keys."""
    leaving: dict[str, list[TypedEdge]] = {}
    for edge in edges:
        leaving.setdefault(edge.source, []).append(edge)
        leaving.setdefault(edge.target, [])
    return leaving


def components_leaves_first(leaving: Outgoing) -> list[list[str]]:
    """The strongly connected components, each sorted, and each after all that it reaches."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(leaving)
    graph.add_edges_from((edge.source, edge.target) for out in leaving.values() for edge in out)
    condensed = nx.condensation(graph)
    order = reversed(list(nx.topological_sort(condensed)))
    return [sorted(condensed.nodes[index]["members"]) for index in order]


def shortest_chain(
    leaving: Outgoing, start: str, goal: str, may_pass: Callable[[str], object]
) -> tuple[list[TypedEdge], int]:
    """At least one edge from `start` to a `goal` that it reaches, and the edges looked at."""
    reached_by: dict[str, TypedEdge] = {}
    queue, work = deque([start]), 0
    while goal not in reached_by:
        for edge in leaving[queue.popleft()]:
            work += 1
            if edge.target not in reached_by and may_pass(edge.target):
                reached_by[edge.target] = edge
                queue.append(edge.target)
    chain = [reached_by[goal]]
    while chain[-1].source != start:
        chain.append(reached_by[chain[-1].source])
    return chain[::-1], work
