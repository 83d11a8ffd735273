"""Changes a `flow.toml` or `skill.toml` for a node that is copied or moved."""

import copy
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any

import tomli_w

from swaw_async.protocol.documents import decode_text
from swaw_async.protocol.flow import FLOW_SCHEMA
from swaw_async.protocol.names import is_within, resolve_reference
from swaw_async.protocol.verbs import VERBS

Table = dict[str, Any]
# From a key and one of its references to the references that stand in its place.
Change = Callable[[str, str], Iterable[str]]

EMPTY_FLOW = f'schema = "{FLOW_SCHEMA}"\n'.encode()
_STRING = re.compile(r"""(["'])([^"'\s]+)\1""")


def table_of(raw: bytes) -> Table:
    return tomllib.loads(decode_text(raw))


def listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def change_references(table: Table, change: Change) -> Table:
    """A copy of a valid flow's table. An input and a clean-up must keep exactly one reference."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {label: changed(key, ids) for label, ids in value.items()}
        texts = [new for old in listed(value) for new in change(key, old)]
        return texts[0] if isinstance(value, str) and len(texts) == 1 else texts

    table = copy.deepcopy(table)
    for key in table:
        if key in VERBS or key == "cleanup":
            table[key] = changed(key, table[key])
    for source in table.get("inputs", {}).values():
        if "from" in source:
            source["from"] = changed("inputs", source["from"])
    return table


def rewritten(raw: bytes, wanted: Table, replaced: dict[str, str]) -> bytes:
    """The file for `wanted`. It keeps its comments if replacing strings in it is enough."""
    if table_of(raw) == wanted:
        return raw
    text = _STRING.sub(lambda s: s[1] + replaced.get(s[2], s[2]) + s[1], decode_text(raw))
    return (text if tomllib.loads(text) == wanted else tomli_w.dumps(wanted)).encode()


def moved_id(node_id: str, old_root: str, new_root: str) -> str:
    return new_root + node_id[len(old_root) :] if is_within(node_id, old_root) else node_id


def moved_flow(raw: bytes, node_id: str, old_root: str, new_root: str) -> bytes:
    """The flow of `node_id`, which may lie anywhere, once `old_root` has become `new_root`."""
    new_id, replaced = moved_id(node_id, old_root, new_root), {}

    def change(_: str, text: str) -> list[str]:
        target = moved_id(resolve_reference(node_id, text) or text, old_root, new_root)
        if resolve_reference(new_id, text) != target:
            replaced[text] = target
        return [replaced.get(text, text)]

    return rewritten(raw, change_references(table_of(raw), change), replaced)
