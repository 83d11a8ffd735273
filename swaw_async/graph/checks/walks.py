"""Finds and describes chains of typed edges. Walks use no recursion and never vary."""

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
    targets = {source: [edge.target for edge in edges] for source, edges in leaving.items()}
    condensed = nx.condensation(nx.DiGraph(targets))
    order = reversed(list(nx.topological_sort(condensed)))
    return [sorted(condensed.nodes[index]["members"]) for index in order]


def shortest_chain(
    leaving: Outgoing, start: str, goal: str, may_pass: Callable[[str], object]
) -> tuple[list[TypedEdge], int]:
    """The fewest edges from `start` to a `goal` that it reaches, and how many were looked at."""
    # networkx's searches neither count their work nor find a loop, where `goal` is `start`.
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


def describe_chain(chain: Sequence[TypedEdge], shown: int = 12) -> str:
    """`a -requires-> b -extends-> c`, without the middle of a chain longer than `shown`."""
    if len(chain) <= shown + 1:
        return chain[0].source + "".join(f" -{edge.verb}-> {edge.target}" for edge in chain)
    half = shown // 2
    first, last = describe_chain(chain[:half], shown), describe_chain(chain[-half:], shown)
    return f"{first} ... {len(chain) - 2 * half} more edges ... {last}"
