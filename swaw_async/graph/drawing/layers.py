"""The three steps of a layered drawing, on numbered vertices: layers, order and heights."""

from bisect import bisect_right, insort
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import networkx as nx

Neighbours = list[list[int]]

# Sweeps are cut short on large graphs by a count of links, never by the clock.
_EFFORT = 120_000


def neighbours(count: int, links: Sequence[tuple[int, int]]) -> tuple[Neighbours, Neighbours]:
    """What comes before, and what comes after, each vertex."""
    before: Neighbours = [[] for _ in range(count)]
    after: Neighbours = [[] for _ in range(count)]
    for source, target in dict.fromkeys(links):
        before[target].append(source)
        after[source].append(target)
    return before, after


def _finishing_order(before: Neighbours, after: Neighbours) -> list[int]:
    """Each vertex after all that it leads to, except along a loop. Sources are walked first."""
    starts = sorted(range(len(after)), key=lambda vertex: bool(before[vertex]))
    graph = nx.from_dict_of_lists({vertex: after[vertex] for vertex in starts}, nx.DiGraph)
    return list(nx.dfs_postorder_nodes(graph))


def assign_layers(count: int, links: Sequence[tuple[int, int]]) -> list[int]:
    """The layer of each vertex. Links lead to later layers, unless they close a loop."""
    order = _finishing_order(*neighbours(count, links))[::-1]
    place = {vertex: at for at, vertex in enumerate(order)}
    forward = [(a, b) if place[a] < place[b] else (b, a) for a, b in links if a != b]
    before, after = neighbours(count, forward)
    layer = [0] * count
    for vertex in order:
        layer[vertex] = max((layer[one] + 1 for one in before[vertex]), default=0)
    for vertex in reversed(order):
        if len(after[vertex]) > len(before[vertex]):  # Its links get shorter on the whole.
            layer[vertex] = min(layer[one] for one in after[vertex]) - 1
    dense = {value: at for at, value in enumerate(sorted(set(layer)))}
    return [dense[value] for value in layer]


def count_crossings(columns: Sequence[Sequence[int]], after: Neighbours) -> int:
    crossings = 0
    for left, right in pairwise(columns):
        place = {vertex: at for at, vertex in enumerate(right)}
        ends: list[int] = []
        for vertex in left:
            for end in sorted(place[one] for one in after[vertex]):
                crossings += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return crossings


def _rounds(after: Neighbours, most: int) -> int:
    return max(2, min(most, _EFFORT // (1 + len(after) + sum(map(len, after)))))


def order_layers(layer: Sequence[int], before: Neighbours, after: Neighbours) -> list[list[int]]:
    """The vertices of each layer, top down, with few crossings. Links join adjacent layers."""
    candidates = []
    for towards, away in ((before, after), (after, before)):
        columns: list[list[int]] = [[] for _ in range(max(layer, default=-1) + 1)]
        for vertex in _finishing_order(towards, away):
            columns[layer[vertex]].append(vertex)
        place = {vertex: at for column in columns for at, vertex in enumerate(column)}
        for sweep in range(_rounds(after, 12)):
            if (crossings := count_crossings(columns, after)) == 0:
                return columns
            candidates.append((crossings, [column.copy() for column in columns]))
            for column in reversed(columns) if sweep % 2 else columns:
                _sort_by_neighbours(column, after if sweep % 2 else before, place)
            for column in columns:
                _swap_adjacent(column, (before, after), place)
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _sort_by_neighbours(column: list[int], side: Neighbours, place: dict[int, int]) -> None:
    """Sorts a column by the mean place of the neighbours on one side. A vertex with none stays."""
    linked = [vertex for vertex in column if side[vertex]]
    linked.sort(key=lambda vertex: sum(place[one] for one in side[vertex]) / len(side[vertex]))
    moved = iter(linked)
    column[:] = [next(moved) if side[vertex] else vertex for vertex in column]
    place.update((vertex, at) for at, vertex in enumerate(column))


def _swap_adjacent(column: list[int], sides: Sequence[Neighbours], place: dict[int, int]) -> None:
    """Swaps each vertex with the one below it where that leaves fewer crossings."""
    ends = {v: [sorted(place[one] for one in side[v]) for side in sides] for v in column}

    def crossings(upper: int, lower: int) -> int:
        pairs = zip(ends[upper], ends[lower], strict=True)
        return sum(len(high) - bisect_right(high, end) for high, low in pairs for end in low)

    for at in range(len(column) - 1):
        upper, lower = column[at], column[at + 1]
        if crossings(lower, upper) < crossings(upper, lower):
            column[at], column[at + 1] = lower, upper
            place[lower], place[upper] = at, at + 1


def place_vertically(
    columns: Sequence[Sequence[int]], room: Sequence[int], before: Neighbours, after: Neighbours
) -> list[int]:
    """The middle of each vertex: near its neighbours, in order, and with its `room` kept free."""
    middle = [0.0] * len(room)
    for column in columns:
        _fit_column(column, [0.0] * len(column), room, middle)
    rounds = _rounds(after, 24)
    for sweep in range(rounds):
        for column in columns if sweep % 2 else reversed(columns):
            wanted = []
            for vertex in column:
                side = before if sweep % 2 else after
                near = before[vertex] + after[vertex]
                if sweep >= rounds - 2:  # Following one side alone makes lines straight.
                    near = side[vertex] or near
                wanted.append(median([middle[one] for one in near] or [middle[vertex]]))
            _fit_column(column, wanted, room, middle)
    return [round(value) for value in middle]


def _fit_column(
    column: Sequence[int], wanted: Sequence[float], room: Sequence[int], middle: list[float]
) -> None:
    """Sets each `middle` near the wanted one. Vertices that would overlap move as one group."""
    offsets = []
    used = 0
    groups: list[tuple[float, int]] = []  # Each has the sum of its wanted shifts, and its size.
    for vertex, height in zip(column, wanted, strict=True):
        offsets.append(used + room[vertex] / 2)
        used += room[vertex]
        total, size = height - offsets[-1], 1
        while groups and groups[-1][0] / groups[-1][1] > total / size:
            above = groups.pop()
            total, size = total + above[0], size + above[1]
        groups.append((total, size))
    shifts = (round(total / size) for total, size in groups for _ in range(size))
    for vertex, offset, shift in zip(column, offsets, shifts, strict=True):
        middle[vertex] = offset + shift
