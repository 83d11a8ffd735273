"""Takes the values from documents that are known to be valid, without importing pydantic.

Nothing is checked here, and rare spellings may come out wrong. So a result counts only for bytes
from which the validator has been seen to make the very same result.
"""

import json
import tomllib
from collections.abc import Mapping
from typing import Any

from swaw_async.protocol.durations import parse_duration
from swaw_async.protocol.flow_values import CALLABLE_KEYS, Flow, declared_output, listed
from swaw_async.protocol.settings import (
    EMPTY,
    NO_CONTRACT,
    Condition,
    Contract,
    Input,
    Output,
    Settings,
)
from swaw_async.protocol.skill import Manifest, Skill
from swaw_async.protocol.text import decode_text
from swaw_async.protocol.verbs import VERBS

Table = Mapping[str, Any]


def skill_values(raw: bytes) -> Skill:
    table = tomllib.loads(decode_text(raw))
    return Skill(table["module"], table["version"], table["executable"], tuple(table["arguments"]))


def manifest_values(raw: bytes) -> Manifest:
    table = json.loads(decode_text(raw))
    file = table["executable"]
    names = table["module"], table["version"], table["platformTargetId"], file["name"]
    return Manifest(*names, file["length"], file["sha256"])


def flow_values(raw: bytes) -> Flow:
    table = tomllib.loads(decode_text(raw))
    # The validator sorts by its fields' names, and calls the schema `format`.
    keys = tuple(sorted(table, key=lambda key: "format" if key == "schema" else key))
    edges = {key: tuple(dict.fromkeys(listed(table[key]))) for key in keys if key in VERBS}
    named = {key.replace("-", "_"): table[key] for key in keys}
    settings = {name: _setting(name, named[name]) for name in named if name in Settings._fields}
    contract = NO_CONTRACT if CALLABLE_KEYS.isdisjoint(keys) else _contract(table)
    order, kind, confirm = table.get("order"), table.get("kind"), table.get("confirm")
    return Flow(raw, keys, order, kind, edges, settings or EMPTY, contract, confirm=confirm)


def _setting(name: str, value: Any) -> object:
    if name in ("timeout", "retry_delay"):
        return parse_duration(value)
    if name in ("secrets", "path", "env_file", "locks", "audit_ignore"):
        return listed(value)
    if name == "when":
        return Condition(tuple(listed(value.get("platform", ()))), value.get("env", {}))
    return value


def _contract(table: Table) -> Contract:
    cache = table.get("cache", False)
    covered = cache if isinstance(cache, dict) else {}
    return Contract(
        status=tuple(listed(table["status"])) if "status" in table else None,
        cleanup=table.get("cleanup"),
        path_args=tuple(table.get("path-args", ())),
        outputs={name: _output(name, one) for name, one in table.get("outputs", {}).items()},
        inputs={name: _input(one) for name, one in table.get("inputs", {}).items()},
        sources=tuple(listed(table.get("sources", ()))),
        cache=None if cache is False else tuple(listed(covered.get("env", ()))),
        tools=tuple(listed(covered.get("tools", ()))),
        pass_arguments=table.get("pass-arguments"),
        interactive=table.get("interactive"),
    )


def _output(name: str, written: str | Table) -> Output:
    if isinstance(written, str):
        return Output(written)
    places = written.get("path"), written.get("collect"), written.get("export")
    return declared_output(name, *places, listed(written.get("exclude", ())))


def _input(table: Table) -> Input:
    return Input(table.get("from"), table.get("output"), table.get("space"), table.get("path"))
