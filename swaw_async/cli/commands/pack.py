"""`swaw pack`."""

import os

from swaw_async.api.packs import pack_subtree
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.wording import counted


async def run(call: Invocation) -> int:
    root, path = parse_node_id(call.options.node), call.caller.absolute(call.options.file)
    if call.options.file == "-":
        raise refuse("usage", "a pack is not written to stdout; give -o a file's name")
    if os.path.exists(path) and not os.path.isfile(path):
        raise refuse("usage", "this is no regular file; give -o a file's name", file=path)
    pack, digest, notes = await pack_subtree(call.open_home(), root, path)
    call.warn(notes)
    releases = [release.to_json() for release in pack.releases]
    content = {"root": root, "nodes": sorted(pack.nodes), "releases": releases}
    held = f"{counted(len(pack.nodes), 'node')} and {counted(len(releases), 'release')}"
    text = f"Packed {root} into {call.options.file}: {held}, sha256 {digest}"
    return call.answer({"file": path, "sha256": digest, **content}, text)
