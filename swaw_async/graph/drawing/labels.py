"""Fits ids into boxes. Widths are counted in the cells of a monospaced font."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

from swaw_async.protocol.errors import printable

LINE_CELLS = 30
_NOT_IN_A_LINE = re.compile("[\t\n\ufffe\uffff]")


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


def shortened(text: str, room: int = LINE_CELLS) -> str:
    """Cuts a text down to `room` cells. Its end is kept, since that tells ids apart."""
    return text if cells(text) <= room else "…" + text[-_fitting(text[::-1], room - 1) :]


def wrapped(text: str) -> tuple[str, ...]:
    """Breaks a text into at most two lines, after punctuation if the rest then fits."""
    if cells(text) <= LINE_CELLS:
        return (text,)
    longest = _fitting(text, LINE_CELLS)
    breaks = [found.end() for found in re.finditer("[/._ -]", text[:longest])]
    lossless = [at for at in breaks if cells(text[at:]) <= LINE_CELLS]
    cut = max(lossless, key=lambda at: (text[at - 1] == "/", at), default=longest)
    return text[:cut], shortened(text[cut:])


def shared_directory(ids: Sequence[str]) -> str:
    """The leading `a/b/` that all the ids have, and that labels therefore leave out."""
    levels = zip(*(one[:-1].split("/")[:-1] for one in ids), strict=False)
    shared = itertools.takewhile(lambda names: len(set(names)) == 1, levels)
    return "".join(f"{names[0]}/" for names in shared)
