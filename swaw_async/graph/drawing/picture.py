"""What the renderers draw: a plan or an atom corpus, reduced to boxes and arrows."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

# In turn: a step or an atom, one pulled in from elsewhere, one that will not run, and a category.
Look = Literal["solid", "outside", "faded", "join"]


class Box(NamedTuple):
    id: str
    note: str = ""
    look: Look = "solid"


class Arrow(NamedTuple):
    source: str
    target: str
    kind: str


class Picture(NamedTuple):
    title: str
    boxes: Sequence[Box]
    arrows: Sequence[Arrow]


class Stroke(NamedTuple):
    colour: str
    dashed: bool = False


STROKES = {
    "structure": Stroke("#8c959f"),
    "cleanup": Stroke("#9a6700", dashed=True),
    "ready": Stroke("#9a6700"),
    "requires": Stroke("#0969da"),
    "enhances": Stroke("#1b7c83", dashed=True),
    "validates-with": Stroke("#1a7f37"),
    "supplies-to": Stroke("#8250df"),
    "includes": Stroke("#bc4c00"),
    "extends": Stroke("#bf3989"),
    "conflicts": Stroke("#cf222e", dashed=True),
    "contradicts": Stroke("#a40e26"),
    "specializes": Stroke("#d15ca7", dashed=True),
    "derived-from": Stroke("#a475f9", dashed=True),
    "compatible": Stroke("#4ac26b", dashed=True),
    "related": Stroke("#6e7781", dashed=True),
    "see-also": Stroke("#54aeff", dashed=True),
    "relationships": Stroke("#d4a72c", dashed=True),
}
