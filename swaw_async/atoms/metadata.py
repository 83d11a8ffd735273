"""Reads the YAML of a compiled atom. It builds text, lists and tables, and nothing else.

Working from the parser's events is several times faster than `yaml.safe_load`, keeps each value's
place, and cannot construct an object, expand an alias or overflow the stack.
"""

from typing import Any

import yaml

from swaw_async.atoms.values import MAX_NESTING, SYNTAX, TOO_DEEP, Items, Place, Table, Text, Value
from swaw_async.protocol.errors import quoted, refuse

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "seq", "map")}
_NULLS = ("", "~", "null", "Null", "NULL")


def parse_yaml(text: str) -> Table:
    """The one table of a file. An empty file is an empty table, and a null an empty list."""
    try:
        documents = _read_documents(text)
    except yaml.MarkedYAMLError as error:
        place = _place(error.problem_mark) if error.problem_mark else Place(1, 1)
        raise place.refusal(f"not valid YAML: {error.problem}; correct it") from None
    except (yaml.YAMLError, ValueError):
        message = "not valid YAML: it holds a control character; remove it"
        raise refuse(SYNTAX, message, line=1) from None
    if not documents:
        return Table(Place(1, 1), [])
    if len(documents) > 1 or not isinstance(documents[0], Table):
        raise documents[-1].place.refusal("the file must be one table of key: value lines")
    return documents[0]


def _read_documents(text: str) -> list[Value]:
    values: list[Value] = []
    enclosing: list[tuple[Place, list[Value]]] = []
    event: Any
    for event in yaml.parse(text, _Loader):
        kind = type(event)
        if getattr(event, "tag", None) and event.tag not in _PLAIN_TAGS:
            message = f"the tag {quoted(event.tag)} is not read; write a plain value"
            raise _place(event.start_mark).refusal(message)
        if kind is yaml.ScalarEvent:
            place = _place(event.start_mark)
            is_null = not event.style and event.value in _NULLS
            values.append(Items(place, []) if is_null else Text(place, event.value))
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(enclosing) >= MAX_NESTING:
                raise _place(event.start_mark).refusal(TOO_DEEP)
            enclosing.append((_place(event.start_mark), values))
            values = []
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            place, outer = enclosing.pop()
            is_table = kind is yaml.MappingEndEvent
            outer.append(_table(place, values) if is_table else Items(place, values))
            values = outer
        elif kind is yaml.AliasEvent:
            raise _place(event.start_mark).refusal("aliases are not read; write the value out")
    return values


def _table(place: Place, keys_and_values: list[Value]) -> Table:
    fields: dict[str, Value] = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        if not isinstance(key, Text):
            raise key.place.refusal("a key must be text; put it in quotes")
        if key.text in fields:
            raise key.place.refusal(f"the key {quoted(key.text)} stands twice; keep one")
        fields[key.text] = value
    return Table(place, list(fields.items()))


def _place(mark: Any) -> Place:
    return Place(mark.line + 1, mark.column + 1)
