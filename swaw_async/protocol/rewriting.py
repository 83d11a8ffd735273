"""Changes a `flow.toml` or `skill.toml` for a node that is copied or moved."""

import contextlib
import functools
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tomli_w

from swaw_async.protocol.each_table import each_as_toml
from swaw_async.protocol.flow import FLOW_SCHEMA
from swaw_async.protocol.flow_values import listed
from swaw_async.protocol.names import is_within, resolve_reference
from swaw_async.protocol.text import decode_text
from swaw_async.protocol.toml_text import load_toml
from swaw_async.protocol.verbs import VERBS

Table = dict[str, Any]
# From a key and one of its references to the references that stand in its place.
Change = Callable[[str, str], Iterable[str]]

EMPTY_FLOW = f'schema = "{FLOW_SCHEMA}"\n'.encode()
# Stands for the new root in a cached file. It is random, so that no file holds it.
_ANY_ROOT = os.urandom(16).hex()


def table_of(raw: bytes) -> Table:
    return load_toml(decode_text(raw))


def change_references(table: Table, change: Change) -> Table:
    """Edits a valid flow's table. What has room for only one reference keeps one."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {label: changed(key, ids) for label, ids in value.items()}
        if key == "steps" and isinstance(value, list):
            return [changed(key, step) for step in value]
        texts = [new for old in listed(value) for new in change(key, old)]
        return texts[0] if isinstance(value, str) and len(texts) == 1 else texts

    for key in table:
        if key in VERBS or key in ("cleanup", "steps"):
            table[key] = changed(key, table[key])
    for source in table.get("inputs", {}).values():
        if "from" in source:
            source["from"] = changed("inputs", source["from"])
    if "node" in table.get("ready", {}):
        table["ready"]["node"] = changed("ready", table["ready"]["node"])
    if "from" in table.get("each", {}):
        table["each"]["from"] = changed("each", table["each"]["from"])
    return table


def rewritten(raw: bytes, wanted: Table, renamed: Mapping[str, str]) -> bytes:
    """The file for `wanted`, with the comments and layout of `raw`.

    `renamed` has the strings that stand in the place of others, also where a comment quotes one.
    """
    present = table_of(raw)
    if present == wanted:
        return raw
    text = decode_text(raw)
    # A file that swaw wrote has no layout of its own, and a batch may hold 100,000 of them.
    if text != tomli_w.dumps(present):
        import tomlkit  # It is slow to import, and every plan imports this module.

        # tomlkit cannot edit every valid file, so its result is checked.
        with contextlib.suppress(tomlkit.exceptions.TOMLKitError, ValueError):
            edited = tomlkit.dumps(_edited(tomlkit.parse(text), present, wanted, renamed))
            if text.count("\r\n") == text.count("\n") > 0:
                edited = edited.replace("\r\n", "\n").replace("\n", "\r\n")
            with_comments = edited
            for old, new in renamed.items():
                for quote in "\"'":
                    with_comments = with_comments.replace(quote + old + quote, quote + new + quote)
            for candidate in (with_comments, edited):
                if tomllib.loads(candidate) == wanted:
                    return candidate.encode()
    return as_toml(wanted, text).encode()


def as_toml(table: Table, original: str, *keys: str) -> str:
    """A flow's table as a file. Its `each` is spelt as in `original`, where `keys` lead to it."""
    if "each" not in table:
        return tomli_w.dumps(table)
    written = _with_floats_as_text(original)
    for key in (*keys, "each"):
        written = written[key]
    each = written | {key: one for key, one in table["each"].items() if key == "from"}
    return tomli_w.dumps({key: table[key] for key in table if key != "each"}) + each_as_toml(each)


@functools.lru_cache(maxsize=1)
def _with_floats_as_text(text: str) -> Table:
    return tomllib.loads(text, parse_float=str)


def _edited(item: Any, present: Any, wanted: Any, renamed: Mapping[str, str]) -> Any:
    """A tomlkit item that held `present`, with no more changed than `wanted` needs."""
    if isinstance(present, dict) and isinstance(wanted, dict):
        for key in sorted(present.keys() - wanted.keys()):
            del item[key]
        for key, value in wanted.items():
            if key not in present:
                item[key] = value
            elif present[key] != value:
                inner = item[key]
                if (new := _edited(inner, present[key], value, renamed)) is not inner:
                    item[key] = new
        return item
    if isinstance(present, list) and any(isinstance(one, list) for one in present):
        return wanted
    if isinstance(present, list) and isinstance(wanted, list):
        for index, old in reversed(list(enumerate(present))):
            if renamed.get(old, old) != old:
                item[index] = _edited(item[index], old, renamed[old], renamed)
            elif old not in wanted:
                del item[index]
        for index, new in enumerate(wanted):
            if item[index : index + 1] != [new]:
                item.insert(index, new)
        while len(item) > len(wanted):
            item.pop()
        return item
    if isinstance(present, str) and isinstance(wanted, str):
        return item.from_raw(wanted, item.type)  # It keeps its kind of quotes.
    return wanted


def moved_id(node_id: str, old_root: str, new_root: str) -> str:
    return new_root + node_id[len(old_root) :] if is_within(node_id, old_root) else node_id


def moved_flow(raw: bytes, node_id: str, old_root: str, new_root: str) -> bytes:
    """The flow of `node_id`, which may lie anywhere, once `old_root` has become `new_root`."""
    new_id = moved_id(node_id, old_root, new_root)
    renamed = {}

    def note(_: str, text: str) -> list[str]:
        target = resolve_reference(node_id, text) or text
        if resolve_reference(new_id, text) != moved_id(target, old_root, new_root):
            renamed[text] = moved_id(target, old_root, _ANY_ROOT)
        return [text]

    change_references(table_of(raw), note)
    if not renamed:
        return raw
    return _with_references(raw, *renamed.items()).replace(_ANY_ROOT.encode(), new_root.encode())


@functools.lru_cache(maxsize=256)
def _with_references(raw: bytes, *pairs: tuple[str, str]) -> bytes:
    """Renames references. It is cached, as tomlkit is too slow to edit each copy of a template."""
    renamed = dict(pairs)
    wanted = change_references(table_of(raw), lambda _, text: [renamed.get(text, text)])
    return rewritten(raw, wanted, renamed)
