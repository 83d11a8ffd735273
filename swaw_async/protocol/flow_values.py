"""What a `flow.toml` says, once it is read. Unlike `flow`, this does not import pydantic."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from swaw_async.protocol.each.declaration import Each
from swaw_async.protocol.flow_lines import lines_of_flow
from swaw_async.protocol.settings import EMPTY, NO_CONTRACT, Contract, Output
from swaw_async.protocol.verbs import VERBS

FLOW_FILE = "flow.toml"
FLOW_LIMIT = 1024 * 1024
# `tools` is written within `cache`.
_CONTRACT_KEYS = frozenset(name.replace("_", "-") for name in Contract._fields) - {"tools"}
CALLABLE_KEYS = _CONTRACT_KEYS | {"defaults"}
PLAYBOOK_KEYS = frozenset(("schema", "kind", "steps", "confirm", *VERBS))


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def stages_of(steps: Any) -> tuple[tuple[str, ...], ...]:
    """`steps`, where each step is a list of references that run side by side."""
    return tuple(tuple(listed(step)) for step in listed(steps))


def declared_output(
    name: str, path: str | None, collect: str | None, export: str | None, exclude: Sequence[str]
) -> Output:
    if collect is None:
        return Output(path or "", None, export)
    # No child node can be named _collected, so this never lies in one's directory.
    file_name = posixpath.basename(posixpath.normpath(collect))
    return Output(f"_collected/{name}/{file_name}", collect, export, tuple(exclude))


class Flow(NamedTuple):
    """A parsed `flow.toml`. `settings` holds only the fields of Settings that the file sets."""

    text: bytes = b""
    keys: tuple[str, ...] = ()
    order: str | None = None
    kind: str | None = None
    edges: Mapping[str, tuple[str, ...]] = EMPTY
    settings: Mapping[str, Any] = EMPTY
    contract: Contract = NO_CONTRACT
    steps: tuple[tuple[str, ...], ...] = ()
    # Settings like `settings`, which lose even to those of a category.
    defaults: Mapping[str, Any] = EMPTY
    # The question before the Run, or whether to ask the usual one.
    confirm: str | bool | None = None
    each: Each | None = None

    @property
    def is_playbook(self) -> bool:
        """Whether the node brings others into a Run as its members."""
        return bool(self.steps) or "includes" in self.edges

    def line_of(self, *keys: str, value: str | None = None) -> int | None:
        """The line of a key, or of one of its values."""
        return lines_of_flow(self.text).line_of(keys, value)


NO_FLOW = Flow()
