"""The values that `.prime` and YAML files are read into. Each knows where it begins."""

from typing import NamedTuple

from swaw_async.protocol.errors import Problem, Refusal

SYNTAX = "syntax"
MAX_NESTING = 64
TOO_DEEP = f"values are nested more than {MAX_NESTING} deep; flatten them"


class Place(NamedTuple):
    line: int
    column: int

    def refusal(self, message: str, file: str | None = None) -> Refusal:
        return Refusal(Problem(SYNTAX, message, (), file, self.line, self.column))


class Text(NamedTuple):
    """Any single value. Numbers and booleans stay as written: nothing computes with them."""

    place: Place
    text: str
    is_quoted: bool = True


class Items(NamedTuple):
    """A list. In pseudocode, `levels` says for each item how many earlier lines enclose it."""

    place: Place
    items: "list[Value]"
    levels: tuple[int, ...] = ()


class Table(NamedTuple):
    """Keys with their values, in the order written. A key may stand more than once."""

    place: Place
    fields: "list[tuple[str, Value]]"

    def get(self, key: str) -> "Value | None":
        return next((value for name, value in self.fields if name == key), None)

    def text(self, key: str) -> str | None:
        value = self.get(key)
        return value.text if isinstance(value, Text) else None


Value = Text | Items | Table
