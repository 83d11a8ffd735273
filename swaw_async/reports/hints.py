"""Advice on a Run, the same for the terminal, for `--json` and for an agent."""

import os
from typing import Any

from swaw_async import Plan, RunRecord
from swaw_async.protocol import events, reasons
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.skill import exec_directory
from swaw_async.system.clock import now_ms

_MOST_PATH_HINTS = 20


def path_hint(record: RunRecord, node_id: str) -> str | None:
    """Advice for a failed node whose argument names a file that only the caller's directory has."""
    kind = template_id(node_id)
    callables = (one for one in record.plan_at_start["nodes"] if one["callable"])
    node: dict[str, Any] = next((one for one in callables if template_id(one["id"]) == kind), {})
    release, directory = node.get("moduleRelease"), record.caller_directory
    if not (release and directory):
        return None
    dynamic = node.get("dynamicArguments", [])
    fixed = node["arguments"][: len(node["arguments"]) - len(dynamic)]
    if exec_directory(release["module"], tuple(fixed)) is not None:
        return None
    for position, word in enumerate(dynamic, 1):
        option, _, value = word.partition("=") if word.startswith("-") else ("", "", word)
        is_relative = value.strip("./") and not os.path.isabs(value)
        if is_relative and os.path.exists(os.path.join(directory, value)):
            entry = f'"{option}"' if option else position
            return (
                f"{value!r} is in your directory, but modules run in their own; give an "
                f"absolute path, or add path-args = [{entry}] to the flow.toml of {kind}"
            )
    return None


def mount_notes(plan: Plan) -> list[str]:
    notes = []
    for name, mount in plan.mounts.items():
        age = format_duration(max(0, now_ms() - mount.synced_at_ms) / 1000)
        notes.append(f"the mount {name} is at {mount.revision}, synced {age} ago")
    return notes


def advice_on(plan: Plan) -> dict[str, list[str]]:
    """The `warnings` and `hints` that only the plan knows of, as programs get them."""
    return {"warnings": list(map(str, plan.warnings)), "hints": mount_notes(plan)}


def hints_on(record: RunRecord) -> list[str]:
    """What the terminal says of a Run beside the states of its nodes. It reads the journal."""
    failed = [node_id for node_id, node in record.nodes.items() if node.reason == reasons.EXIT]
    of_paths = (path_hint(record, node_id) for node_id in failed[:_MOST_PATH_HINTS])
    notices = (event.message for event in record.events_of(events.Notice))
    return list(dict.fromkeys([*filter(None, of_paths), *notices]))
