"""Gathers boxes that have the very same arrows into blocks, which are laid out as one."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from swaw_async.graph.drawing.labels import cells, one_line, shortened, wrapped
from swaw_async.graph.drawing.picture import Box, Look, Picture

# A cell of a 12px monospaced font is 7.2px tile_width, or a little more.
CELL = 7.3
LINE = 14
_LEAST_IN_A_GRID = 4
_ROWS = 12
_SPACE = 6
_FRAME = 8


class Tile(NamedTuple):
    """A box with its place, and its label as it is shown."""

    id: str
    lines: tuple[str, ...]
    note: str
    look: Look
    x: int
    y: int
    width: int
    height: int


class Block:
    """One box, or a framed grid of them."""

    def __init__(self, boxes: Sequence[Box], prefix: str) -> None:
        self.ids = tuple(box.id for box in boxes)
        self._boxes = boxes
        self._lines = [wrapped(one_line(box.id.removeprefix(prefix))) for box in boxes]
        self._notes = [shortened(one_line(box.note)) for box in boxes]
        labels = [(*lines, note) for lines, note in zip(self._lines, self._notes, strict=True)]
        most_cells = max(cells(line) for label in labels for line in label)
        self._tile_width = 32 + math.ceil(CELL * most_cells)
        self._tile_height = 12 + LINE * max(sum(map(bool, label)) for label in labels)
        # A large grid is about as high as it is wide.
        square = math.sqrt(len(boxes) * self._tile_width / self._tile_height)
        self._columns = math.ceil(len(boxes) / max(_ROWS, square))
        self._rows = math.ceil(len(boxes) / self._columns)
        self.is_framed = len(boxes) > 1
        self._inset = _FRAME if self.is_framed else 0
        self.width = self._columns * (self._tile_width + _SPACE) - _SPACE + 2 * self._inset
        self.height = self._rows * (self._tile_height + _SPACE) - _SPACE + 2 * self._inset

    def tiles(self, left: int, top: int, width: int) -> Iterator[Tile]:
        """Places the boxes, and widens them if `width` is more than the block needs."""
        tile_width = self._tile_width + (width - self.width) // self._columns
        for at, box in enumerate(self._boxes):
            column, row = divmod(at, self._rows)
            x = left + self._inset + column * (tile_width + _SPACE)
            y = top + self._inset + row * (self._tile_height + _SPACE)
            shown = self._lines[at], self._notes[at], box.look
            yield Tile(box.id, *shown, x, y, tile_width, self._tile_height)


def gather(picture: Picture, prefix: str) -> list[Block]:
    arrows: dict[str, set[tuple[str, str, bool]]] = {box.id: set() for box in picture.boxes}
    for source, target, kind in picture.arrows:
        arrows[source].add((target, kind, True))
        arrows[target].add((source, kind, False))
    alike: dict[object, list[Box]] = {}
    for box in picture.boxes:
        own = arrows[box.id]
        has_loop = any(other == box.id for other, _, _ in own)
        alike.setdefault(box.id if has_loop else frozenset(own), []).append(box)
    blocks = []
    for boxes in alike.values():
        groups = [boxes] if len(boxes) >= _LEAST_IN_A_GRID else [[box] for box in boxes]
        blocks += [Block(group, prefix) for group in groups]
    return blocks
