"""What a colour sequence (SGR) does to the look of the text that follows."""

from collections.abc import Iterator
from typing import NamedTuple

# One of the 16 colours that a theme chooses, or `#rrggbb`.
Colour = int | str | None
_SWITCHES = {
    1: {"bold": True},
    2: {"faint": True},
    3: {"italic": True},
    4: {"underline": True},
    7: {"inverse": True},
    22: {"bold": False, "faint": False},
    23: {"italic": False},
    24: {"underline": False},
    27: {"inverse": False},
}
_CUBE_LEVELS = (0, 95, 135, 175, 215, 255)


class Look(NamedTuple):
    colour: Colour = None
    background: Colour = None
    bold: bool = False
    faint: bool = False
    italic: bool = False
    underline: bool = False
    inverse: bool = False


def _rgb(*levels: int) -> str:
    return "#" + "".join(f"{min(level, 255):02x}" for level in levels)


def _of_256(number: int) -> Colour:
    if number < 16:
        return number
    if number >= 232:
        return _rgb(*[8 + 10 * (number - 232)] * 3)
    return _rgb(*(_CUBE_LEVELS[(number - 16) // step % 6] for step in (36, 6, 1)))


def _extended(numbers: Iterator[int]) -> Colour:
    """The colour after 38 or 48: `5;N` or `2;R;G;B`."""
    if next(numbers, 0) == 5:
        return _of_256(next(numbers, 0))
    return _rgb(next(numbers, 0), next(numbers, 0), next(numbers, 0))


def _numbers(parameters: str) -> Iterator[int]:
    """With colons, a colour may name a colour space, and an underline its kind."""
    for group in parameters.split(";"):
        numbers = [int(one or 0) for one in group.split(":")]
        if numbers == [4, 0]:
            yield 24
        elif numbers[0] not in (38, 48, 58):
            yield numbers[0]
        else:
            yield from numbers[:2] + numbers[2:][-3:]


def changed(look: Look, parameters: str) -> Look:
    values = look._asdict()
    numbers = _numbers(parameters)
    for number in numbers:
        side = "background" if number // 10 in (4, 10) else "colour"
        if number == 0:
            values = Look()._asdict()
        elif number in _SWITCHES:
            values |= _SWITCHES[number]
        elif number in (38, 48):
            values[side] = _extended(numbers)
        elif number == 58:  # The colour of an underline is read, and not shown.
            _extended(numbers)
        elif number in (39, 49):
            values[side] = None
        elif number // 10 in (3, 4):
            values[side] = number % 10
        elif number // 10 in (9, 10) and number % 10 < 8:
            values[side] = 8 + number % 10
    return Look(**values)
