"""Counts and long lists as messages show them."""

import re
from collections.abc import Sequence

_NUMBER = re.compile("[0-9]+")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def and_more(hidden: int) -> str:
    return f"and {hidden:,} more"


def first_few(items: Sequence[object], most: int, ending: str = "") -> list[str]:
    """The first items as text, and then one line that counts the rest and has this ending."""
    shown, hidden = [str(item) for item in items[:most]], len(items) - most
    return [*shown, and_more(hidden) + ending] if hidden > 0 else shown


def some_of(items: Sequence[str], most: int = 5) -> str:
    """The first items in a sentence, such as `a, b and 3 more`."""
    shown, hidden = ", ".join(items[:most]), len(items) - most
    return f"{shown} {and_more(hidden)}" if hidden > 0 else shown


def natural_key(name: str) -> tuple[str, str]:
    """Sorts names as people do: `part10` follows `part9`."""
    return _NUMBER.sub(lambda number: number[0].zfill(24), name), name
