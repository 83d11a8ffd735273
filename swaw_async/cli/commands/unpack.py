"""`swaw unpack`. It always runs in the caller's own process, so it may ask on the terminal."""

import os
import shlex
from collections.abc import Iterator

from swaw_async.api.packs import Additions, install_pack
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.records import STDERR
from swaw_async.protocol.wording import counted, some_of
from swaw_async.system.threads import on_a_thread


async def run(call: Invocation) -> int:
    at = None if call.options.at is None else parse_node_id(call.options.at)

    async def review(added: Additions) -> None:
        call.warn(added.warnings)
        if added.nodes or added.releases:
            listing = "\n".join(_listing(added))
            if not call.options.yes:
                await _confirm(call, listing)
            elif not call.options.json:
                call.console.out(listing)

    path = call.caller.absolute(call.options.file)
    added = await install_pack(call.open_home(), path, at, call.options.allow_upgrade, review)
    releases = [release.to_json() for release in added.releases]
    content = {"nodes": list(added.nodes), "releases": releases, "commands": added.commands()}
    more = {"statusCommands": added.status_commands(), "variables": added.variables()}
    done = "Unpacked" if added.nodes or added.releases else "Nothing to add to"
    text = f"{done} {added.root}. Run it with: {call.suggest(f'{added.root}/.tree')}"
    return call.answer({"root": added.root, **content, **more}, text)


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
        if texts:
            yield title
        for text, ids in nodes_of.items():
            # The bar keeps a script's lines from passing for lines of this list.
            yield f"  {some_of(ids, 1)}: " + text.replace("\n", "\n    | ")


async def _confirm(call: Invocation, listing: str) -> None:
    if not (call.console.terminal.stderr and os.isatty(0)):
        message = "nothing was installed, as there is no terminal to ask on"
        raise refuse("unconfirmed", f"{message}; read this list, then add --yes.\n{listing}")
    call.console.err(listing)
    call.console.write(STDERR, b"They will run with your rights. Install? [y/N] ")
    # A read that nobody answers must not outlast an interrupt.
    if (await on_a_thread(_read_line)).strip().lower() not in (b"y", b"yes"):
        raise refuse("unconfirmed", "nothing was installed; answer y to install")


def _read_line() -> bytes:
    try:
        return os.read(0, 1024)
    except OSError:
        return b""
