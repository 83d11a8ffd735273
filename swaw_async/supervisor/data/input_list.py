"""The file that `SWAW_INPUTS` names: the paths of all of a node's inputs, one a line."""

import os
from collections.abc import Sequence
from typing import NamedTuple

# An instance gets the file that `each.files` has matched as an input of this name.
ITEM_INPUT = "item"


class Listed(NamedTuple):
    """One path of the input `name`. `numbers` are those of its producer's items."""

    name: str
    producer: str
    numbers: tuple[int, ...]
    path: str


def in_order_of_items(listed: Sequence[Listed]) -> list[Listed]:
    """The inputs keep their order, but all that comes from one item stands together."""
    groups: dict[object, int] = {}
    keys = []
    for position, one in enumerate(listed):
        group = _root_of(one) if one.numbers else position
        keys.append((groups.setdefault(group, position), one.numbers, position))
    return [listed[position] for _, _, position in sorted(keys)]


def _root_of(one: Listed) -> str:
    return one.producer.rsplit("/@", len(one.numbers))[0]


def input_list_bytes(paths: Sequence[str]) -> bytes | None:
    """None if a path has a line break. No list is better than one that names other files."""
    if any("\n" in path for path in paths):
        return None
    return b"".join([os.fsencode(path) + b"\n" for path in paths])
