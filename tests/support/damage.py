"""Versions of a stored JSON file in which one value is wrong."""

import copy
import json

REMOVED = object()
WRONG_VALUES = (
    *(REMOVED, None, True, -1, 10**400, 0.5, float("nan")),
    *("", "../../out", "a\0b", "\ud800", "core/unknown", [], [None], {}, {"a": None}),
)


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*path, key))


def _changed(document, place, wrong):
    holder = copy.deepcopy([document])
    *outer, last = (0, *place)
    parent = holder
    for key in outer:
        parent = parent[key]
    if wrong is REMOVED:
        del parent[last]
    else:
        parent[last] = wrong
    return holder


def damages_of(raw, *, has_lines):
    """Each as a description and a function that gives the bytes."""
    lines = raw.splitlines(keepends=True) if has_lines else [raw]
    for number, line in enumerate(lines):
        document = json.loads(line)
        for place in _places(document):
            for wrong in WRONG_VALUES:

                def damaged(number=number, document=document, place=place, wrong=wrong):
                    left = _changed(document, place, wrong)
                    new = [json.dumps(one).encode() + b"\n" for one in left]
                    return b"".join([*lines[:number], *new, *lines[number + 1 :]])

                shown = "removed" if wrong is REMOVED else ascii(wrong)[:20]
                yield f"line {number + 1}, {place}: {shown}", damaged
