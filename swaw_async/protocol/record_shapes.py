"""The forms of a Run's files. What has its form is safe to compute with, show and run again."""

import math
import os
import re
from typing import Any

from swaw_async.protocol.records import STATES
from swaw_async.protocol.shapes import (
    Shape,
    fields,
    flag,
    list_of,
    number,
    one_of,
    or_null,
    scalar,
    table_of,
    text,
    whole,
)
from swaw_async.protocol.sizes import size_fault

_SEGMENT = r"\.?[@\w][\w.+-]{0,254}"
_is_id = re.compile(rf"{_SEGMENT}(/{_SEGMENT})*", re.ASCII).fullmatch


def _id(value: Any) -> bool:
    return type(value) is str and _is_id(value) is not None


def _word(value: Any) -> bool:
    """Text that can be a path, an argument or a variable's value."""
    try:
        return type(value) is str and b"\0" not in os.fsencode(value)
    except UnicodeError:
        return False


def _count(value: Any) -> bool:
    return type(value) is int and value >= 1


def _size(value: Any) -> bool:
    return type(value) is str and size_fault(value) is None


def _time_limit(value: Any) -> bool:
    return value in (None, math.inf) or _SECONDS(value)


_TIME = whole(0, 2**47)  # Every system can show a date up to this, in the year 6429.
_AMOUNT = whole(0, 2**63)
_ATTEMPT = whole(0, 100_000)
_EXIT_CODE = or_null(whole(-(2**32), 2**32))
_SECONDS = number(0, 1e30)
_MAYBE_TEXT = or_null(text)
_IDS = list_of(_id)
_WORDS = list_of(_word)
_PARAMS = table_of(_word, _word)
_USAGE = or_null(fields({"cpuSeconds": _SECONDS, "peakMemoryBytes": _AMOUNT}))

_RUN_RESULT = fields(
    {
        "state": one_of("running", "completed", "failed"),
        "completedAtUnixMs": or_null(_TIME),
        "exitCode": _EXIT_CODE,
        "error": _MAYBE_TEXT,
    }
)
_NODE_RESULT = {
    "state": one_of(*STATES),
    "reason": or_null(_id),
    "exitCode": _EXIT_CODE,
    "blockedBy": or_null(_id),
    "attempts": _ATTEMPT,
    "startedAtUnixMs": or_null(_TIME),
    "completedAtUnixMs": or_null(_TIME),
    "outputs": table_of(fields({"path": _word, "length": _AMOUNT, "sha256": text})),
}
_MORE_OF_A_RESULT = {"message": _MAYBE_TEXT, "usage": _USAGE, "earlierUsage": list_of(_USAGE)}
_FINDING = fields(
    {
        **dict.fromkeys(("code", "message"), text),
        "severity": one_of("error", "warning", "note"),
        "ids": _IDS,
        "file": _MAYBE_TEXT,
        **dict.fromkeys(("line", "column"), or_null(_AMOUNT)),
    }
)
_AUDIT = {"traced": _AMOUNT, "findings": list_of(_FINDING)}

is_run_document = fields(
    {
        "startedAtUnixMs": _TIME,
        "target": fields({"skillMapId": _id, "skillPath": _id, "method": _word}),
        "result": _RUN_RESULT,
    },
    {
        "targets": _IDS,
        "sourceRunId": _id,
        "audit": fields(_AUDIT),
        "counts": fields(dict.fromkeys(STATES, _AMOUNT)),
        "nodes": table_of(fields(_NODE_RESULT, _MORE_OF_A_RESULT), _id),
    },
)

_AMOUNTS = table_of(number(0, 1e300))
_SETTINGS = fields(
    {},
    {
        **dict.fromkeys(("secrets", "locks"), list_of(text)),
        "cpus": _count,
        "memory": _size,
        "pools": table_of(_count),
        "resources": _AMOUNTS,
        "retries": _ATTEMPT,
        **dict.fromkeys(("retry-delay", "timeout"), _SECONDS),
        "ready": fields({"timeout": _SECONDS}),
        "cache": table_of(list_of(text)),
        "cleanup": text,
        "params": table_of(fields({})),
        "outputs": table_of(fields({"path": text}, dict.fromkeys(("collect", "export"), text))),
    },
)
_NODE = {
    "id": _id,
    "callable": flag,
    "role": text,
    "moduleRelease": or_null(fields({"module": text, "version": _word})),
    "arguments": _WORDS,
}
_MORE_OF_A_NODE = {
    "dynamicArguments": _WORDS,
    "params": _PARAMS,
    "settings": _SETTINGS,
    "skipped": text,
}
_NODES = list_of(fields(_NODE, {**_MORE_OF_A_NODE, "probe": fields(_NODE, _MORE_OF_A_NODE)}))
_EDGES = list_of(fields({"from": text, "to": text, "kind": text}, {"hard": flag}))

is_plan_document = fields(
    {"nodes": _NODES, "edges": _EDGES},
    {"mounts": table_of(fields({"revision": text, "syncedAtUnixMs": _TIME}))},
)

_CALL = fields(
    {
        "arguments": _WORDS,
        "skip": _WORDS,
        "fromRun": or_null(_word),
        "callerDir": _word,
        "timeoutSeconds": _time_limit,
        "graceSeconds": _time_limit,
        # `RunOptions` checks `jobs`, and the API takes 0 or None for a switch.
        **dict.fromkeys(("jobs", "closed", "failFast", "cache"), scalar),
        "dask": or_null(_word),
        "output": _MAYBE_TEXT,
    },
    {
        "params": _PARAMS,
        "nodeParams": table_of(_PARAMS),
        "policy": text,
        "memoryBytes": _count,
        "resources": _AMOUNTS,
    },
)
_PROVENANCE = {
    **dict.fromkeys(("basis", "key", "cacheMiss", "unfit", "restored"), _MAYBE_TEXT),
    "executedIn": or_null(_id),
    "facts": or_null(table_of(text)),
    "written": or_null(list_of(text)),
    "limits": or_null(
        fields({}, {"inPlace": table_of(text, _word), "runs": _IDS, "project": _MAYBE_TEXT})
    ),
    "fromSharedCache": flag,
}
_AT = {"atUnixMs": _TIME}
_AT_NODE = {**_AT, "node": _id}
_EVENTS: dict[str, Shape] = {
    "run-started": fields(
        {
            **_AT,
            **dict.fromkeys(("schema", "runId", "target"), text),
            "callables": _AMOUNT,
            "jobs": number(1, math.inf),
            "expectedSeconds": or_null(_SECONDS),
            "call": _CALL,
        },
        {"sourceRunId": or_null(_id), "rerun": or_null(_IDS)},
    ),
    "node-waiting": fields({**_AT_NODE, "lock": text, "holderRunId": text, "holderNode": text}),
    "node-started": fields({**_AT_NODE, "attempt": _ATTEMPT}, {"reusing": flag}),
    "node-ready": fields(_AT_NODE),
    "node-retrying": fields(
        {
            **_AT_NODE,
            "attempt": _ATTEMPT,
            "reason": _id,
            "exitCode": _EXIT_CODE,
            "message": _MAYBE_TEXT,
            "delaySeconds": _SECONDS,
        },
        {"usage": _USAGE, "queuedSeconds": _SECONDS},
    ),
    "node-ended": fields(
        {**_AT_NODE, **_NODE_RESULT},
        {**_MORE_OF_A_RESULT, **_PROVENANCE, "queuedSeconds": _SECONDS},
    ),
    "reuse-declined": fields({**_AT, "id": _id}, {"why": _MAYBE_TEXT}),
    "fanned-out": fields(
        {**_AT, "id": _id, "items": _AMOUNT, "templates": _IDS, "nodes": _NODES, "edges": _EDGES}
    ),
    "audited": fields({**_AT, **_AUDIT}),
    "notice": fields({**_AT, "message": text}),
    "run-stopping": fields({**_AT, "message": text, "force": flag}),
    "run-ended": fields({**_AT, "result": _RUN_RESULT}),
}
_LATER_EVENT = fields(_AT)


def is_event(line: Any) -> bool:
    kind = line.get("event") if type(line) is dict else None
    return type(kind) is str and _EVENTS.get(kind, _LATER_EVENT)(line)
