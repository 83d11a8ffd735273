"""Counts and long lists as messages show them."""

from collections.abc import Sequence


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
