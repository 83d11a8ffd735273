"""A node's outputs as a program wants them: with absolute paths, and `result` as a value."""

import hashlib
import json
import os
from typing import Any

from swaw_async import RunRecord
from swaw_async.protocol.skill import RESULT
from swaw_async.system.files import is_inside, under

# The size of a value as compact JSON. Its file may be larger, as it is often indented.
RESULT_LIMIT = 8 * 1024
_LARGEST_FILE = 16 * RESULT_LIMIT
_DEEPEST = 64
_TOO_LARGE = f"it has over {RESULT_LIMIT // 1024} KiB"


def output_path(record: RunRecord, node_id: str, name: str) -> str:
    declared = record.nodes[node_id].outputs[name]["path"]
    return os.path.normpath(under(record.node_directory(node_id), declared))


def outputs_of(record: RunRecord, node_id: str) -> dict[str, dict[str, Any]]:
    return {
        name: {**recorded, "absolutePath": output_path(record, node_id, name)}
        for name, recorded in record.nodes[node_id].outputs.items()
    }


def result_of(record: RunRecord, node_id: str) -> dict[str, Any]:
    """For a node with that output: `result` with its value, or `resultOmitted` with the cause."""
    node = record.nodes.get(node_id)
    if node is None or RESULT not in node.outputs:
        return {}
    try:
        return {"result": _value(record, node_id)}
    except ValueError as cause:
        return {"resultOmitted": f"{cause}; read it as the output `{RESULT}`"}


def _value(record: RunRecord, node_id: str) -> Any:
    """A ValueError says why there is none."""
    path = output_path(record, node_id, RESULT)
    if not (os.path.isfile(path) and is_inside(record.directory, path)):
        raise ValueError("it is no file of the Run")
    with open(path, "rb") as file:
        raw = file.read(_LARGEST_FILE + 1)
    if len(raw) > _LARGEST_FILE:
        raise ValueError(_TOO_LARGE)
    if hashlib.sha256(raw).hexdigest() != record.nodes[node_id].outputs[RESULT]["sha256"]:
        raise ValueError("it has changed since the node ended")
    try:
        value = json.loads(raw)
        compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if len(compact.encode(errors="replace")) > RESULT_LIMIT:
        raise ValueError(_TOO_LARGE)
    if _depth(value) > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} deep")
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while containers := [one for one in level if isinstance(one, list | dict)]:
        groups = (one.values() if isinstance(one, dict) else one for one in containers)
        depth, level = depth + 1, [item for group in groups for item in group]
    return depth


def named_callable(record: RunRecord) -> str | None:
    """The one callable that the call was for, whose result is the call's."""
    if len(record.names) > 1:
        return None
    return record.call.node if record.call.node in record.nodes else None
