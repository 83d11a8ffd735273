"""Tests of whether decoded JSON has a given form.

Importing pydantic would take longer than listing the Runs does, so stored records use these.
"""

from collections.abc import Callable, Mapping
from typing import Any

Shape = Callable[[Any], bool]


def scalar(value: Any) -> bool:
    return type(value) not in (list, dict)


def text(value: Any) -> bool:
    return type(value) is str


def flag(value: Any) -> bool:
    return type(value) is bool


def whole(low: int, high: int) -> Shape:
    return lambda value: type(value) is int and low <= value <= high


def number(low: float, high: float) -> Shape:
    return lambda value: type(value) in (int, float) and low <= value <= high


def one_of(*allowed: str) -> Shape:
    return lambda value: value in allowed


def or_null(shape: Shape) -> Shape:
    return lambda value: value is None or shape(value)


def list_of(item: Shape) -> Shape:
    return lambda value: type(value) is list and all(map(item, value))


def table_of(item: Shape, key: Shape = text) -> Shape:
    return lambda value: (
        type(value) is dict and all(map(key, value)) and all(map(item, value.values()))
    )


def fields(required: Mapping[str, Shape], optional: Mapping[str, Shape] | None = None) -> Shape:
    """An object. It may have other keys, since a later version may add some."""
    shapes, needed = {**required, **(optional or {})}, frozenset(required)

    def fits(value: Any) -> bool:
        if type(value) is not dict or not needed <= value.keys():
            return False
        return all(shapes[key](one) for key, one in value.items() if key in shapes)

    return fits
