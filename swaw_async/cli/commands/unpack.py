"""`swaw unpack`. It always runs in the caller's own process, so it may ask on the terminal."""

import asyncio
import contextlib
import os
import shlex
import threading
from collections.abc import Iterator

import anyio.to_thread

from swaw_async.cli.findings import show_finding_lines
from swaw_async.cli.invocation import Invocation, Parser
from swaw_async.cli.run.summary import swaw_command
from swaw_async.packs.unpacking import Additions, Unpacking
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.records import STDERR
from swaw_async.protocol.wording import counted, some_of
from swaw_async.system.files import staging

SUMMARY = "Verify a pack, show what it would run, and install it"


async def main(call: Invocation) -> int:
    parser = Parser("swaw unpack", SUMMARY)
    parser.add_argument("file", metavar="FILE", help="a file that `swaw pack` wrote")
    parser.add_argument("--at", metavar="NODE", help="the subtree's new id (default: its old one)")
    parser.flag("--yes", "install without asking")
    parser.flag("--allow-upgrade", "let skills that are here move to a release from the pack")
    parser.flag("--json", "print what was added as JSON")
    options = parser.read(call.words)
    at = None if options.at is None else parse_node_id(options.at)
    layout, path = call.open_home().layout, call.caller.absolute(options.file)
    # An interrupt waits for these threads, so it never parts the renames of an installation.
    with staging(layout.scratch) as staged:
        unpacking = await anyio.to_thread.run_sync(
            Unpacking, layout, staged, path, at, options.allow_upgrade
        )
        added = unpacking.additions
        show_finding_lines(call.console, added.warnings)
        if added.nodes or added.releases:
            listing = "\n".join(_listing(added))
            if not options.yes:
                await _confirm(call, listing)
            elif not options.json:
                call.console.out(listing)
            await anyio.to_thread.run_sync(unpacking.install)
    if options.json:
        releases = [release.to_json() for release in added.releases]
        content = {"nodes": list(added.nodes), "releases": releases, "commands": added.commands()}
        more = {"statusCommands": added.status_commands(), "variables": added.variables()}
        call.console.json({"root": added.root, **content, **more})
    else:
        done = "Unpacked" if added.nodes or added.releases else "Nothing to add to"
        command = swaw_command(call, f"{added.root}/.tree")
        call.console.out(f"{done} {added.root}. Run it with: {command}")
    return 0


def _listing(added: Additions) -> Iterator[str]:
    yield f"This adds {counted(len(added.nodes), 'node')} for {added.root}."
    if added.releases:
        yield "Executables:"
    for one in added.releases:
        yield f"  {one}: {one.executable}, {one.length:,} bytes, sha256 {one.sha256}"
    variables = {
        node_id: shlex.join(f"{name}={value}" for name, value in table.items())
        for node_id, table in added.variables().items()
    }
    for title, texts in (
        ("Commands:", added.commands()),
        ("Status commands:", added.status_commands()),
        ("Variables:", variables),
    ):
        nodes_of: dict[str, list[str]] = {}
        for node_id, text in texts.items():
            nodes_of.setdefault(text, []).append(node_id)
        yield from [title] if texts else []
        for text, ids in nodes_of.items():
            # The bar keeps a script's lines from passing for lines of this list.
            yield f"  {some_of(ids, 1)}: " + text.replace("\n", "\n    | ")


async def _confirm(call: Invocation, listing: str) -> None:
    if not (call.console.terminal.stderr and os.isatty(0)):
        message = "nothing was installed, as there is no terminal to ask on"
        raise refuse("unconfirmed", f"{message}; read this list, then add --yes.\n{listing}")
    call.console.err(listing)
    call.console.write(STDERR, b"They will run with your rights. Install? [y/N] ")
    if (await _read_line()).strip().lower() not in (b"y", b"yes"):
        raise refuse("unconfirmed", "nothing was installed; answer y to install")


async def _read_line() -> bytes:
    """On a daemon thread, since a read that nobody answers must not outlast an interrupt."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        line = b""
        with contextlib.suppress(OSError):
            line = os.read(0, 1024)
        with contextlib.suppress(RuntimeError):  # The loop has closed: we are exiting.
            loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, name="swaw-answer", daemon=True).start()
    return await lines.get()
