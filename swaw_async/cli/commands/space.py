"""`swaw space`. It runs in the caller's own process, where fsspec finds the credentials."""

import os
from collections.abc import Sequence
from typing import Any

import anyio

from swaw_async.api.spaces import Space, Spaces, SyncProgress, describe_space
from swaw_async.cli.findings import show_finding_lines
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import Options
from swaw_async.cli.sync_progress import show_progress, sync_summary, sync_warnings
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.records import STDOUT
from swaw_async.protocol.wording import counted
from swaw_async.system.clock import now_ms


def _report(
    call: Invocation,
    options: Options,
    document: dict[str, Any],
    lines: list[str],
    findings: Sequence[Problem] = (),
) -> int:
    """Prints a result as JSON or as lines, and gives the exit code."""
    show_finding_lines(call.console, findings)
    if options.json:
        if "spaces" in document:
            document["findings"] = [one.to_json() for one in findings]
        call.console.json(document)
    elif lines:
        call.console.out("\n".join(lines))
    return int(any(one.severity == "error" for one in findings))


def _location(space: Space) -> str:
    if space.mount is None or space.kind != "remote":
        return space.root or ""
    if space.root is None:
        return f"{space.mount.source} (never synced)"
    age = format_duration(max(0, now_ms() - space.mount.synced_at_ms) / 1000)
    return f"{space.mount.source} (at {space.mount.revision}, synced {age} ago)"


async def run_list(call: Invocation, options: Options) -> int:
    spaces = Spaces(call.open_home())
    found = await spaces.find(with_base=True)
    width = max(len(space.name) for space in found)
    lines = [f"{space.name:{width}}  {space.kind:6}  {_location(space)}" for space in found]
    document = {"spaces": [describe_space(space) for space in found]}
    return _report(call, options, document, lines, spaces.problems)


async def run_ls(call: Invocation, options: Options) -> int:
    rows = await Spaces(call.open_home()).resources(options.name, options.path)
    lines = []
    for row in rows:
        name = row["path"].replace("\n", "\\n")
        lines.append(f"{name}/" if row["type"] == "directory" else name)
    return _report(call, options, {"space": options.name, "resources": rows}, lines)


async def run_path(call: Invocation, options: Options) -> int:
    path = await Spaces(call.open_home()).path(options.name, options.path)
    if not options.json and not call.console.terminal.stdout:
        # A program needs the path's own bytes, with nothing escaped.
        call.console.write(STDOUT, os.fsencode(path) + b"\n")
        return 0
    document = {"space": options.name, "path": path, "exists": os.path.exists(path)}
    return _report(call, options, document, [path])


async def run_create(call: Invocation, options: Options) -> int:
    is_new = await Spaces(call.open_home()).create(options.name)
    return await _report_added(call, options, is_new, "Created")


async def run_mount(call: Invocation, options: Options) -> int:
    is_new = await Spaces(call.open_home()).mount(options.name, options.source, call.caller)
    return await _report_added(call, options, is_new, "Mounted")


async def _report_added(call: Invocation, options: Options, is_new: bool, verb: str) -> int:
    (space,) = await Spaces(call.open_home()).find([options.name])
    lines = [f"{verb if is_new else 'Unchanged'} {space.name}: {_location(space)}"]
    if space.root is None:
        lines.append(f"Next: {call.suggest('space', 'sync', space.name)}")
    return _report(call, options, {**describe_space(space), "created": is_new}, lines)


async def run_remove(call: Invocation, options: Options) -> int:
    source = await Spaces(call.open_home()).remove(options.name, delete_data=options.delete_data)
    line = f"Removed {options.name}" + (f"; {source} is untouched" if source else "")
    return _report(call, options, {"name": options.name, "removed": True}, [line])


async def run_verify(call: Invocation, options: Options) -> int:
    spaces = Spaces(call.open_home())
    found = await spaces.find(options.names)
    for space in found:
        await spaces.verify(space.name)
    line = f"{counted(len(found), 'space')} verified, {counted(len(spaces.problems), 'problem')}"
    document = {"spaces": [describe_space(space) for space in found]}
    return _report(call, options, document, [line], spaces.problems)


async def run_sync(call: Invocation, options: Options) -> int:
    spaces, rows, lines = Spaces(call.open_home()), [], []
    for space in await spaces.find(options.names):
        if space.kind != "remote":
            if options.names:
                lines.append(f"{space.name} is read in place and needs no sync")
            continue
        progress = SyncProgress()
        async with anyio.create_task_group() as group:
            group.start_soon(show_progress, call.console, space.name, progress)
            synced = await spaces.sync(space, progress, full=options.full)
            group.cancel_scope.cancel()
        if synced:
            spaces.problems += sync_warnings(space.name, synced)
            lines.append(sync_summary(space.name, synced))
            row = synced._asdict()
            fetched = {"files": row.pop("fetched_files"), "bytes": row.pop("fetched_bytes")}
            rows.append({"name": space.name, **row, "fetched": fetched})
    if not (lines or spaces.problems):
        lines = ["No URL is mounted; `swaw space mount NAME URL` mounts one"]
    document: dict[str, Any] = {"spaces": rows}
    if errors := [one for one in spaces.problems if one.severity == "error"]:
        document |= Refusal(*errors).to_json()
    return _report(call, options, document, lines, spaces.problems)
