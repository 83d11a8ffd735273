"""The three steps of a layered drawing, on numbered vertices: layers, order and heights."""

from bisect import bisect_right, insort
from collections.abc import Sequence
from itertools import pairwise

Link = tuple[int, int]
Neighbours = list[list[int]]

# Sweeps are cut short on large graphs by a count of links, never by the clock.
_EFFORT = 120_000


def neighbours(count: int, links: Sequence[Link]) -> tuple[Neighbours, Neighbours]:
    """What comes before, and what comes after, each vertex."""
    before: Neighbours = [[] for _ in range(count)]
    after: Neighbours = [[] for _ in range(count)]
    for source, target in dict.fromkeys(links):
        before[target].append(source)
        after[source].append(target)
    return before, after


def _finishing_order(before: Neighbours, after: Neighbours) -> list[int]:
    """Depth first from the sources. A vertex ends after all it leads to, except along a loop."""
    seen, finished = [False] * len(after), []
    for root in sorted(range(len(after)), key=lambda vertex: bool(before[vertex])):
        stack = [] if seen[root] else [(root, iter(after[root]))]
        seen[root] = True
        while stack:
            following = next((one for one in stack[-1][1] if not seen[one]), None)
            if following is None:
                finished.append(stack.pop()[0])
            else:
                seen[following] = True
                stack.append((following, iter(after[following])))
    return finished


def assign_layers(count: int, links: Sequence[Link]) -> list[int]:
    """Linked vertices get different layers. Only a link that closes a loop points back."""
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
            candidates.append((count_crossings(columns, after), [[*one] for one in columns]))
            if candidates[-1][0] == 0:
                return columns
            for column in columns[:: -1 if sweep % 2 else 1]:
                _sort_by_neighbours(column, after if sweep % 2 else before, place)
            for column in columns:
                _swap_neighbours(column, (before, after), place)
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _sort_by_neighbours(column: list[int], side: Neighbours, place: dict[int, int]) -> None:
    """A vertex with no neighbour on that side keeps its place."""
    linked = [vertex for vertex in column if side[vertex]]
    linked.sort(key=lambda vertex: sum(place[one] for one in side[vertex]) / len(side[vertex]))
    moved = iter(linked)
    column[:] = [next(moved) if side[vertex] else vertex for vertex in column]
    place.update((vertex, at) for at, vertex in enumerate(column))


def _swap_neighbours(column: list[int], sides: Sequence[Neighbours], place: dict[int, int]) -> None:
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
        _settle(column, [0.0] * len(column), room, middle)
    rounds = _rounds(after, 24)
    for sweep in range(rounds):
        for column in columns[:: 1 if sweep % 2 else -1]:
            wishes = []
            for vertex in column:
                side = before if sweep % 2 else after
                near = before[vertex] + after[vertex]
                if sweep >= rounds - 2:  # Following one side alone makes lines straight.
                    near = side[vertex] or near
                wishes.append(_median([middle[one] for one in near] or [middle[vertex]]))
            _settle(column, wishes, room, middle)
    return [round(value) for value in middle]


def _median(values: list[float]) -> float:
    values.sort()
    return (values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2


def _settle(
    column: Sequence[int], wishes: Sequence[float], room: Sequence[int], middle: list[float]
) -> None:
    """The closest fit to the wishes: vertices that would overlap move as one block."""
    offsets, used = [], 0
    blocks: list[tuple[float, int]] = []
    for vertex, wish in zip(column, wishes, strict=True):
        offsets.append(used + room[vertex] / 2)
        used += room[vertex]
        total, size = wish - offsets[-1], 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / size:
            above = blocks.pop()
            total, size = total + above[0], size + above[1]
        blocks.append((total, size))
    shifts = (round(total / size) for total, size in blocks for _ in range(size))
    for vertex, offset, shift in zip(column, offsets, shifts, strict=True):
        middle[vertex] = offset + shift
