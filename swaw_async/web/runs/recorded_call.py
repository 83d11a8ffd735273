"""A Run's call: the part that the page's form can repeat, and the rest."""

import shlex
from collections.abc import Mapping
from typing import Any

from swaw_async import RunOptions, RunRecord
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import printable
from swaw_async.web.plans.views import values_from_variables

_IN_THE_FORM = ("arguments", "skip", "jobs", "failFast", "audit")
_SWITCHES = {
    "closed": "--closed",
    "refreshCache": "--refresh-cache",
    "sharedFiles": "--shared-files",
}
_WITH_A_VALUE = {
    "dask": "--dask",
    "fromRun": "--from-run",
    "memoryBytes": "--memory",
    "policy": "--policy",
    "shuffle": "--shuffle",
}


def _call(record: RunRecord) -> Mapping[str, Any]:
    return record.started.call if record.started else {}


def other_options(record: RunRecord) -> list[str]:
    """The options that the form has no field for, as on a command line."""
    call = _call(record)
    options = [] if call.get("cache", True) else ["--no-cache"]
    options += [flag for key, flag in _SWITCHES.items() if call.get(key)]
    options += [
        f"{flag} {call[key]}" for key, flag in _WITH_A_VALUE.items() if call.get(key) is not None
    ]
    options += [
        f"--resources {name}={amount:g}" for name, amount in call.get("resources", {}).items()
    ]
    for key, flag, usual in (
        ("timeoutSeconds", "--timeout", None),
        ("graceSeconds", "--grace", RunOptions().grace),
    ):
        if call.get(key) not in (None, usual, float("inf")):
            options.append(f"{flag} {format_duration(call[key])}")
    return list(map(printable, options))


def _form_values(record: RunRecord) -> dict[str, str]:
    """The values from the call or its variables, as nodes got them: a path stays the same file."""
    params = values_from_variables(record.plan_at_start["nodes"])
    for name, text in _call(record).get("params", {}).items():
        got = {one["params"][name] for one in record.plan["nodes"] if name in one.get("params", ())}
        params[name] = got.pop() if len(got) == 1 else text
    return params


def _other_values(record: RunRecord, in_the_form: Mapping[str, str]) -> list[str]:
    """Values that a variable may have given to some nodes only. A field would give them to all."""
    nodes = {
        template_id(one["id"]): one for one in record.plan_at_start["nodes"] if one["callable"]
    }
    return [
        printable(f"{name}={shlex.quote(value)} for {node_id}")
        for node_id, node in nodes.items()
        for name, value in values_from_variables([node]).items()
        if name not in in_the_form
    ]


def call_view(record: RunRecord) -> dict[str, Any]:
    call, params = _call(record), _form_values(record)
    return {
        "params": params,
        "call": {key: call[key] for key in _IN_THE_FORM if key in call},
        "otherOptions": other_options(record),
        "otherValues": _other_values(record, params),
    }
