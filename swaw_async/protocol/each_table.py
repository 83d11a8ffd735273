"""Validates `each`, and writes it as TOML."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

import tomli_w
from pydantic import BeforeValidator, Field

from swaw_async.protocol.documents import Document, checked_by
from swaw_async.protocol.each.declaration import MOST_INSTANCES
from swaw_async.protocol.errors import quoted
from swaw_async.protocol.flow_values import listed
from swaw_async.protocol.param_table import ParamName, ScalarValue
from swaw_async.protocol.schema_hints import NOT_EMPTY_LIST, NOT_EMPTY_TEXT, AlsoWritten


def _text_fault(text: str) -> str | None:
    return None if text and "\0" not in text else "write a text, without a NUL"


def _values(value: object) -> object:
    return value if isinstance(value, list | dict) else [value]


def _values_fault(values: list[Any]) -> str | None:
    if not values:
        return "there are no items; list a value"
    # Floats are left out, as 3.1 and 3.10 are one number here and two values later.
    counts = Counter(one for one in values if isinstance(one, str))
    if repeated := [one for one, count in counts.items() if count > 1]:
        return f"{quoted(repeated[0])} stands twice; remove one"
    return "remove the NUL" if any("\0" in one for one in counts) else None


def _with_exclude_beside_matrix(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError('has the wrong type; write each.matrix, each.files or each.rows = "..."')
    if isinstance(value.get("exclude"), dict):
        raise ValueError("is not valid; write exclude as a list of tables: [{ name = value }]")
    matrix = value.get("matrix")
    if not (isinstance(matrix, dict) and "exclude" in matrix):
        return value
    inner, outer = matrix["exclude"], value.get("exclude", [])
    both = inner + outer if isinstance(inner, list) and isinstance(outer, list) else inner
    names = {name: one for name, one in matrix.items() if name != "exclude"}
    return {**value, "matrix": names, "exclude": both}


_Text = Annotated[str, checked_by(_text_fault), NOT_EMPTY_TEXT]
_Values = Annotated[
    list[ScalarValue],
    BeforeValidator(_values),
    checked_by(_values_fault),
    NOT_EMPTY_LIST,
    AlsoWritten(str | float | bool),
]
_Exclusions = list[
    Annotated[dict[str, _Values], checked_by(lambda table: None if table else "name a value")]
]


class EachTable(Document):
    matrix: dict[ParamName, Annotated[_Values, AlsoWritten(_Exclusions)]] | None = None
    exclude: _Exclusions | None = None
    files: _Text | None = None
    rows: _Text | None = None
    key: Annotated[list[_Text], BeforeValidator(listed), NOT_EMPTY_LIST] | None = None
    space: _Text | None = None
    source: _Text | None = Field(None, alias="from")
    output: _Text | None = None

    @classmethod
    def advise(cls, key: str, table: tuple[str, ...]) -> str:
        if key == "include":
            return "for items that are no product of lists, write a sheet and name it in each.rows"
        return super().advise(key, table)

    def model_post_init(self, context: object) -> None:
        if fault := self._fault():
            raise ValueError(f"is not valid; {fault}")

    def _fault(self) -> str | None:
        reads = self.files or self.rows
        if self.files and self.rows:
            return "give either files or rows"
        if not (reads or self.matrix):
            return "give matrix, files or rows"
        if self.key is not None and not self.rows:
            return "key names a column, and goes with rows"
        if not reads and (self.space or self.source):
            return "space and from say where files or rows are read, so give one of those"
        if self.output and not self.source:
            return "output goes with from, which names the node that makes it"
        if self.space and self.source:
            return "give either space or from"
        if math.prod(map(len, (self.matrix or {}).values())) > MOST_INSTANCES:
            return f"the matrix has over {MOST_INSTANCES:,} combinations, so list fewer values"
        return None


EachKey = Annotated[EachTable, BeforeValidator(_with_exclude_beside_matrix)]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)} = {_inline(value[key])}" for key in value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").removesuffix("\n")


def each_as_toml(table: Mapping[str, Any]) -> str:
    """tomli_w would put `matrix` last, and the order of the keys decides the instances' names."""
    return "\n[each]\n" + "".join(f"{key} = {_inline(table[key])}\n" for key in table)
