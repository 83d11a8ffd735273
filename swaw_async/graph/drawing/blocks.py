"""Fits labels into boxes, and gathers boxes with the very same arrows into blocks."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from swaw_async.graph.drawing.picture import Box, Look, Picture
from swaw_async.protocol.errors import printable

# Text is measured in the cells of a 12px monospaced font, each 7.2px wide or a little more.
CELL = 7.3
LINE = 14
_LEAST_IN_A_GRID = 4
_ROWS = 12
_SPACE = 6
_FRAME = 8
_LINE_CELLS = 30
_NOT_IN_A_LINE = re.compile("[\t\n\ufffe\uffff]")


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
    """One box, or a framed grid of them that is laid out as one."""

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


def one_line(text: str) -> str:
    """Escapes line breaks, invisible controls, and whatever else XML cannot hold."""
    return _NOT_IN_A_LINE.sub(lambda found: ascii(found.group())[1:-1], printable(text))


def _cells_of(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def cells(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells_of, text))


def _fitting(text: str, room: int) -> int:
    """How many of the first characters fit."""
    return sum(used <= room for used in itertools.accumulate(map(_cells_of, text[: room * 2])))


def shortened(text: str, room: int = _LINE_CELLS) -> str:
    """Cuts a text down to `room` cells. Its end is kept, since that tells ids apart."""
    return text if cells(text) <= room else "…" + text[-_fitting(text[::-1], room - 1) :]


def wrapped(text: str) -> tuple[str, ...]:
    """Breaks a text into at most two lines, after punctuation if the rest then fits."""
    if cells(text) <= _LINE_CELLS:
        return (text,)
    longest = _fitting(text, _LINE_CELLS)
    breaks = [found.end() for found in re.finditer("[/._ -]", text[:longest])]
    lossless = [at for at in breaks if cells(text[at:]) <= _LINE_CELLS]
    cut = max(lossless, key=lambda at: (text[at - 1] == "/", at), default=longest)
    return text[:cut], shortened(text[cut:])


def shared_directory(ids: Sequence[str]) -> str:
    """The leading `a/b/` that all the ids have, and that labels therefore leave out."""
    levels = zip(*(one[:-1].split("/")[:-1] for one in ids), strict=False)
    shared = itertools.takewhile(lambda names: len(set(names)) == 1, levels)
    return "".join(f"{names[0]}/" for names in shared)
