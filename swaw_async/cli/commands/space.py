"""`swaw space`. It runs in the caller's own process, where fsspec finds the credentials."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from typing import Any

import anyio

from swaw_async.cli.findings import show_finding_lines
from swaw_async.cli.invocation import Invocation, Parser
from swaw_async.cli.run.summary import swaw_command
from swaw_async.cli.sync_progress import show_progress, sync_summary, sync_warnings
from swaw_async.home.layout import Layout
from swaw_async.home.spaces.editing import add_mount, create_space, remove_space
from swaw_async.home.spaces.mounts.sync import SyncProgress, SyncResult, sync_mount
from swaw_async.home.spaces.mounts.urls import refuse_secrets
from swaw_async.home.spaces.reports import (
    describe_space,
    list_resources,
    resource_path,
    verify_space,
)
from swaw_async.home.spaces.resources import BASE_SPACES, Space, derived_names, find_space
from swaw_async.protocol.durations import format_duration
from swaw_async.protocol.errors import Problem, Refusal, io_refusal
from swaw_async.protocol.records import STDOUT
from swaw_async.protocol.wording import counted
from swaw_async.system.clock import now_ms
from swaw_async.system.threads import on_a_thread

SUMMARY = "List, create, mount, sync and verify resource spaces"
_COMMANDS = {
    "list": "List the spaces",
    "ls": "List the Resources in a directory of a space, or those that a glob matches",
    "path": "Print the absolute path of a Resource",
    "create": "Create a space for your own data",
    "mount": "Make a space of a local directory or an fsspec URL",
    "sync": "Fetch what changed in mounted URLs",
    "remove": "Remove a derived space; a mounted directory or remote stays as it is",
    "verify": "Check that the copies of mounts are as they were fetched",
}


def _declare(name: str, parser: Parser) -> None:
    parser.flag("--json", "print the result as JSON")
    if name in ("ls", "path"):
        parser.add_argument("name", metavar="SPACE")
        parser.add_argument("path", metavar="PATH", nargs="?", default="", help="default: its root")
    elif name in ("sync", "verify"):
        parser.add_argument("names", metavar="NAME", nargs="*", help="default: all")
    elif name != "list":
        parser.add_argument("name", metavar="NAME")
    if name == "mount":
        parser.add_argument("source", metavar="DIR|URL", help="such as ./data or s3://bucket/data")
    elif name == "sync":
        parser.flag("--full", "fetch every file, also those that the remote calls unchanged")
    elif name == "remove":
        parser.flag("--delete-data", "also delete files that no sync fetched")


async def main(call: Invocation) -> int:
    if not {"ls", "path"}.intersection(call.words[:1]):
        for word in call.words:  # First, since a usage error repeats the word.
            refuse_secrets(word)
    name, parser, words = call.subcommand("space", _COMMANDS)
    _declare(name, parser)
    options = parser.read(words)
    command = _Command(call, call.open_home().layout, options)
    if name == "sync":
        await command.sync()
    else:
        await on_a_thread(getattr(command, f"do_{name}"))
    return command.report()


class _Command:
    """Each subcommand fills in its result, both as lines and as a document."""

    def __init__(self, call: Invocation, layout: Layout, options: argparse.Namespace) -> None:
        self._call, self._layout, self._options = call, layout, options
        self._document: dict[str, Any] = {}
        self._lines: list[str] = []
        self._exact_line: str | None = None
        self._findings: list[Problem] = []

    def report(self) -> int:
        console = self._call.console
        show_finding_lines(console, self._findings)
        if self._options.json:
            if "spaces" in self._document:
                self._document["findings"] = [one.to_json() for one in self._findings]
            console.json(self._document)
        elif self._exact_line is not None and not console.terminal.stdout:
            console.write(STDOUT, os.fsencode(self._exact_line) + b"\n")
        elif self._lines:
            console.out("\n".join(self._lines))
        return int(any(one.severity == "error" for one in self._findings))

    @contextlib.contextmanager
    def _noting_problems(self) -> Iterator[None]:
        """One broken space holds back no other."""
        try:
            yield
        except Refusal as refusal:
            self._findings += refusal.problems
        except OSError as error:
            self._findings += io_refusal(error).problems

    def _spaces(self, chosen: list[str], otherwise: list[str]) -> list[Space]:
        spaces = [find_space(self._layout, name) for name in dict.fromkeys(chosen)]
        for name in () if chosen else otherwise:
            with self._noting_problems():
                spaces.append(find_space(self._layout, name))
        return spaces

    def do_list(self) -> None:
        spaces = self._spaces([], [*BASE_SPACES, *derived_names(self._layout)])
        width = max(len(space.name) for space in spaces)
        self._lines = [f"{one.name:{width}}  {one.kind:6}  {_whereabouts(one)}" for one in spaces]
        self._document = {"spaces": [describe_space(space) for space in spaces]}

    def do_ls(self) -> None:
        rows = list_resources(self._layout, self._options.name, self._options.path)
        for row in rows:
            name = row["path"].replace("\n", "\\n")
            self._lines.append(name + "/" * (row["type"] == "directory"))
        self._document = {"space": self._options.name, "resources": rows}

    def do_path(self) -> None:
        path = resource_path(self._layout, self._options.name, self._options.path)
        self._lines, self._exact_line = [path], path
        self._document = {"space": self._options.name, "path": path, "exists": os.path.exists(path)}

    def do_create(self) -> None:
        self._added(create_space(self._layout, self._options.name), "Created")

    def do_mount(self) -> None:
        name, source = self._options.name, self._options.source
        self._added(add_mount(self._layout, name, source, self._call.caller), "Mounted")

    def _added(self, is_new: bool, verb: str) -> None:
        space = find_space(self._layout, self._options.name)
        self._lines = [f"{verb if is_new else 'Unchanged'} {space.name}: {_whereabouts(space)}"]
        if space.root is None:
            self._lines.append(f"Next: {swaw_command(self._call, 'space', 'sync', space.name)}")
        self._document = {**describe_space(space), "created": is_new}

    def do_remove(self) -> None:
        name = self._options.name
        mount = remove_space(self._layout, name, delete_data=self._options.delete_data)
        self._lines = [f"Removed {name}" + (f"; {mount.source} is untouched" if mount else "")]
        self._document = {"name": name, "removed": True}

    def do_verify(self) -> None:
        spaces = self._spaces(self._options.names, derived_names(self._layout))
        for space in spaces:
            with self._noting_problems():
                self._findings += verify_space(self._layout, space.name)
        found = counted(len(self._findings), "problem")
        self._lines = [f"{counted(len(spaces), 'space')} verified, {found}"]
        self._document = {"spaces": [describe_space(space) for space in spaces]}

    async def sync(self) -> None:
        chosen = self._options.names
        spaces = await on_a_thread(lambda: self._spaces(chosen, derived_names(self._layout)))
        rows = []
        for space in spaces:
            if space.kind != "remote":
                self._lines += [f"{space.name} is read in place and needs no sync"] * bool(chosen)
            elif synced := await self._sync_one(space):
                self._findings += sync_warnings(space.name, synced)
                self._lines.append(sync_summary(space.name, synced))
                row = synced._asdict()
                fetched = {"files": row.pop("fetched_files"), "bytes": row.pop("fetched_bytes")}
                rows.append({"name": space.name, **row, "fetched": fetched})
        if not (self._lines or self._findings):
            self._lines = ["No URL is mounted; `swaw space mount NAME URL` mounts one"]
        self._document = {"spaces": rows}
        if errors := [one for one in self._findings if one.severity == "error"]:
            self._document |= Refusal(*errors).to_json()

    async def _sync_one(self, space: Space) -> SyncResult | None:
        progress, synced, full = SyncProgress(), None, self._options.full
        async with anyio.create_task_group() as group:
            group.start_soon(show_progress, self._call.console, space.name, progress)
            with self._noting_problems():
                synced = await on_a_thread(
                    lambda: sync_mount(self._layout, space.name, progress, full=full)
                )
            group.cancel_scope.cancel()
        if synced is None and space.root:
            message = f"{space.name} keeps its last good copy"
            self._findings.append(Problem("sync-failed", message, severity="note"))
        return synced


def _whereabouts(space: Space) -> str:
    if space.mount is None or space.kind != "remote":
        return space.root or ""
    if space.root is None:
        return f"{space.mount.source} (never synced)"
    age = format_duration(max(0, now_ms() - space.mount.synced_at_ms) / 1000)
    return f"{space.mount.source} (at {space.mount.revision}, synced {age} ago)"
