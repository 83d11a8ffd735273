"""Lays a picture out in columns, left to right. The same picture gives the same drawing."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from swaw_async.graph.drawing import layers
from swaw_async.graph.drawing.blocks import Block, Tile, gather, shared_directory
from swaw_async.graph.drawing.picture import Picture
from swaw_async.protocol.errors import Refusal, refuse

MOST_BOXES = 2_000
MOST_ARROWS = 20_000
_MOST_WAYPOINTS = 30_000
_BOX_SPACE = 10
_WIRE_GAP = 8
# A wider drawing wraps into a further band below, at a column that only a few wires leave.
_BAND_WIDTH = 1_800
_MOST_TURNING = 6
_TURNING_WIDTH = _WIRE_GAP * (_MOST_TURNING + 2)
_Arrows = list[tuple[int, int, str]]  # Each has the numbers of two blocks, and a kind.


class Frame(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Connector(NamedTuple):
    """An arrow from each of `sources` to each of `targets`. `path` is SVG path data."""

    sources: tuple[str, ...]
    targets: tuple[str, ...]
    kind: str
    path: str
    points_back: bool


class Drawing(NamedTuple):
    """A picture with coordinates. `prefix` is the start of all ids, which labels leave out."""

    width: int
    height: int
    prefix: str
    tiles: list[Tile]
    frames: list[Frame]
    wires: list[Connector]


class _Route(NamedTuple):
    """The vertices that an arrow passes, from left to right."""

    stops: list[int]
    kind: str
    points_back: bool


def lay_out(picture: Picture, band_width: int = _BAND_WIDTH) -> Drawing:
    if len(picture.boxes) > MOST_BOXES:
        raise _too_large(f"{len(picture.boxes):,} nodes, and the most is {MOST_BOXES:,}")
    if len(picture.arrows) > MOST_ARROWS:
        raise _too_large(f"{len(picture.arrows):,} edges, and the most is {MOST_ARROWS:,}")
    prefix = shared_directory([box.id for box in picture.boxes])
    blocks = gather(picture, prefix)
    number = {one: at for at, block in enumerate(blocks) for one in block.ids}
    arrows = list(dict.fromkeys((number[a], number[b], kind) for a, b, kind in picture.arrows))
    return _Coordinates(blocks, arrows, band_width).drawing(prefix)


def _too_large(cause: str) -> Refusal:
    step = "draw a smaller part, or use --format dot"
    return refuse("too-large", f"this graph is too large to draw: it has {cause}; {step}")


def _route(arrows: _Arrows, layer: list[int]) -> list[_Route]:
    """The route of each arrow. Where it crosses a layer, a waypoint is added to `layer`.

    Arrows of one kind share the waypoints of their busier end, so a wide fan is a single line.
    """
    spans = [
        (b, a, kind, True) if layer[a] > layer[b] else (a, b, kind, False) for a, b, kind in arrows
    ]
    long = [span for span in spans if layer[span[1]] - layer[span[0]] > 1]
    leaving = Counter((left, kind, back) for left, _, kind, back in long)
    arriving = Counter((right, kind, back) for _, right, kind, back in long)
    waypoints: dict[object, int] = {}
    routes = []
    crossed = 0
    for left, right, kind, back in spans:
        busier = left if leaving[left, kind, back] >= arriving[right, kind, back] else right
        stops = [left]
        for between in range(layer[left] + 1, layer[right]):
            stops.append(waypoints.setdefault((busier, kind, back, between), len(layer)))
            if stops[-1] == len(layer):
                layer.append(between)
        crossed += len(stops)
        if len(waypoints) > _MOST_WAYPOINTS or crossed > 10 * _MOST_WAYPOINTS:
            raise _too_large("too many edges that cross many layers")
        routes.append(_Route([*stops, right] if left != right else stops, kind, back))
    return routes


class _Coordinates:
    """Gives blocks and arrows their coordinates. Vertices past the blocks are waypoints."""

    def __init__(self, blocks: list[Block], arrows: _Arrows, band_width: int) -> None:
        self._blocks = blocks
        self._layer = layers.assign_layers(len(blocks), [(a, b) for a, b, _ in arrows])
        self._routes = _route(arrows, self._layer)
        links = [link for route in self._routes for link in pairwise(route.stops)]
        before, self._after = layers.neighbours(len(self._layer), links)
        self._columns = layers.order_layers(self._layer, before, self._after)
        self._room = [block.height + _BOX_SPACE for block in blocks]
        self._room += [_WIRE_GAP] * (len(self._layer) - len(blocks))
        self._y = layers.place_vertically(self._columns, self._room, before, self._after)
        in_columns = ([one for one in column if one < len(blocks)] for column in self._columns)
        self._widths = [max(blocks[one].width for one in column) for column in in_columns]
        self._x = [0] * len(self._columns)
        # For each link into the next band: its right x, its y between the bands, its left x.
        self._turns: dict[tuple[int, int], tuple[int, int, int]] = {}
        self._width = self._height = 0
        bands = self._bands(band_width)
        for band in bands:
            self._place_band(band, indent=_TURNING_WIDTH if len(bands) > 1 else 0)
        self._ports = self._assign_ports()

    def _leaving(self, column: int) -> list[tuple[int, int]]:
        links = [(one, end) for one in self._columns[column] for end in self._after[one]]
        return sorted(links, key=lambda link: (self._y[link[0]], self._y[link[1]]))

    def _gap(self, column: int) -> int:
        """The space after a column. Steep wires need more of it to be told apart."""
        rise = max((abs(self._y[a] - self._y[b]) for a, b in self._leaving(column)), default=0)
        return min(220, 44 + rise // 6)

    def _extent(self, columns: Sequence[int]) -> tuple[int, int]:
        ends = [self._columns[at][end] for at in columns for end in (0, -1)]
        top = min(self._y[one] - self._room[one] // 2 for one in ends)
        return top, max(self._y[one] + self._room[one] // 2 for one in ends)

    def _bands(self, band_width: int) -> list[list[int]]:
        bands: list[list[int]] = []
        used = 0
        for at, width in enumerate(self._widths):
            starts_band = not bands
            if bands and used + width > band_width and len(self._leaving(at - 1)) <= _MOST_TURNING:
                top, bottom = self._extent([*bands[-1], at])
                is_nearly_done = sum(self._widths[at:]) < band_width / 4
                starts_band = bottom - top < used / 3 and not is_nearly_done
            if starts_band:
                bands.append([])
                used = 0
            bands[-1].append(at)
            used += width + self._gap(at)
        return bands

    def _place_band(self, band: list[int], indent: int) -> None:
        top, bottom = self._extent(band)
        turning = self._leaving(band[-1])
        x = indent
        for at in band:
            self._x[at] = x
            x += self._widths[at] + self._gap(at)  # The gap is measured before the column moves.
            for vertex in self._columns[at]:
                self._y[vertex] += self._height - top
        self._height += bottom - top
        right = self._x[band[-1]] + self._widths[band[-1]]
        for number, link in enumerate(reversed(turning), 1):
            self._height += _WIRE_GAP
            self._turns[link] = right + _WIRE_GAP * (number + 1), self._height, _WIRE_GAP * number
        if turning:
            self._height += 2 * _WIRE_GAP
        self._width = max(self._width, right + _WIRE_GAP * (len(turning) + 3))

    def _assign_ports(self) -> dict[tuple[int, bool, str, bool], int]:
        """The y at which arrows meet a side of a block. Each kind and direction gets its own."""
        sides: dict[tuple[int, bool], dict[tuple[str, bool], int]] = {}
        for stops, kind, back in self._routes:
            if len(stops) > 1:
                sides.setdefault((stops[0], True), {})[kind, back] = self._y[stops[1]]
                sides.setdefault((stops[-1], False), {})[kind, back] = self._y[stops[-2]]
        ports = {}
        for (vertex, is_right), kinds in sides.items():
            step = min(9, self._blocks[vertex].height / len(kinds))
            for at, (kind, back) in enumerate(sorted(kinds, key=kinds.__getitem__)):
                offset = round((at - (len(kinds) - 1) / 2) * step)
                ports[vertex, is_right, kind, back] = self._y[vertex] + offset
        return ports

    def _block_width(self, vertex: int) -> int:
        """How wide a block is drawn: it fills its column, unless a grid has made that far wider."""
        own, column = self._blocks[vertex].width, self._widths[self._layer[vertex]]
        return column if column < own + 240 else own

    def _path(self, route: _Route) -> str:
        stops, kind, back = route
        x = self._x[self._layer[stops[0]]] + self._block_width(stops[0])
        if len(stops) == 1:
            return f"M{x} {self._y[stops[0]] - 8}c26 -10 26 26 0 16"
        y = self._ports[stops[0], True, kind, back]
        steps = [f"M{x} {y}"]
        for link in pairwise(stops):
            column = self._layer[link[0]]
            start, end = self._x[column] + self._widths[column], self._x[column + 1]
            to = self._ports.get((link[1], False, kind, back), self._y[link[1]])
            if link in self._turns:
                right, level, left = self._turns[link]
                steps.append(f"H{right - 6}q6 0 6 6V{level - 6}q0 6 -6 6")
                steps.append(f"H{left + 6}q-6 0 -6 6V{to - 6}q0 6 6 6")
            elif to != y:
                half = (start + end) // 2
                steps.append(f"H{start + 6}C{half} {y} {half} {to} {end - 8} {to}")
            y = to
        return "".join(steps) + f"H{end}"

    def drawing(self, prefix: str) -> Drawing:
        tiles: list[Tile] = []
        frames = []
        for vertex, block in enumerate(self._blocks):
            x, y = self._x[self._layer[vertex]], self._y[vertex] - block.height // 2
            tiles += block.tiles(x, y, self._block_width(vertex))
            if block.is_framed:
                frames.append(Frame(x, y, self._block_width(vertex), block.height))
        wires = []
        for route in self._routes:
            left, right = (self._blocks[route.stops[end]].ids for end in (0, -1))
            ends = (right, left) if route.points_back else (left, right)
            wires.append(Connector(*ends, route.kind, self._path(route), route.points_back))
        return Drawing(self._width, self._height, prefix, tiles, frames, wires)
