"""The `each` of a node, once it is read. This does not import pydantic."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from swaw_async.protocol.params import text_of
from swaw_async.protocol.settings import EMPTY

MOST_INSTANCES = 250_000
# A node with more instances than this is summed up in what people read.
MOST_LISTED = 100


class Each(NamedTuple):
    """All values are text. `source` is the reference in `each.from`."""

    matrix: Mapping[str, tuple[str, ...]] = EMPTY
    # Each table leaves out the items that have one of its values under every one of its names.
    exclude: tuple[Mapping[str, tuple[str, ...]], ...] = ()
    files: str | None = None
    rows: str | None = None
    key: tuple[str, ...] = ()
    space: str | None = None
    source: str | None = None
    output: str | None = None
    # Whether `matrix` is written before `files` or `rows`, and so comes first in a name.
    is_matrix_first: bool = False

    def to_json(self) -> dict[str, Any]:
        shown = {
            "matrix": {name: list(values) for name, values in self.matrix.items()},
            "exclude": [{name: list(one[name]) for name in one} for one in self.exclude],
            "files": self.files,
            "rows": self.rows,
            "key": list(self.key),
            "space": self.space,
            "from": self.source,
            "output": self.output,
        }
        return {key: value for key, value in shown.items() if value}

    def __str__(self) -> str:
        """What follows the words "one instance for each"."""
        parts = [" x ".join(self.matrix)] if self.matrix else []
        if self.files is not None:
            parts.append(f"match of {self.files}")
        if self.rows is not None:
            parts.append(f"row of {self.rows}")
        return " x ".join(parts if self.is_matrix_first else parts[::-1])


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(text_of, value if isinstance(value, list) else [value]))


def excluded_in(table: Mapping[str, Any]) -> list[Any]:
    """`exclude` may also stand within `matrix`, as it does in GitHub's workflows."""
    return [*table.get("exclude", ()), *table.get("matrix", EMPTY).get("exclude", ())]


def declared_each(table: Mapping[str, Any]) -> Each:
    """From a valid table whose floats were read as text, since TOML would make 3.1 of 3.10."""
    matrix = table.get("matrix", EMPTY)
    return Each(
        {name: _texts(values) for name, values in matrix.items() if name != "exclude"},
        tuple({name: _texts(one[name]) for name in one} for one in excluded_in(table)),
        table.get("files"),
        table.get("rows"),
        _texts(table.get("key", [])),
        table.get("space"),
        table.get("from"),
        table.get("output"),
        next(key for key in table if key in ("matrix", "files", "rows")) == "matrix",
    )
