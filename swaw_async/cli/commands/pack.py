"""`swaw pack`."""

import os

import anyio.to_thread

from swaw_async.api.datahome import off_loop
from swaw_async.cli.findings import show_finding_lines
from swaw_async.cli.invocation import Invocation, Parser
from swaw_async.home.spaces.resources import is_inside
from swaw_async.packs.archive import write_pack
from swaw_async.packs.packing import gather_pack
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.wording import counted

SUMMARY = "Write a subtree, what it needs and its releases to one file"


async def main(call: Invocation) -> int:
    parser = Parser("swaw pack", SUMMARY)
    parser.add_argument("node", metavar="NODE", help="the subtree's root, such as core/ci")
    parser.add_argument("-o", dest="file", required=True, metavar="FILE", help="the pack to write")
    parser.flag("--json", "print what was packed as JSON")
    options = parser.read(call.words)
    root, path = parse_node_id(options.node), call.caller.absolute(options.file)
    if options.file == "-":
        raise refuse("usage", "a pack is not written to stdout; give -o a file's name")
    if os.path.exists(path) and not os.path.isfile(path):
        raise refuse("usage", "this is no regular file; give -o a file's name", file=path)
    layout = call.open_home().layout
    if any(is_inside(one, path) for one in (layout.path("map"), layout.modules)):
        message = "a pack here would spoil the map or a release; write it elsewhere"
        raise refuse("usage", message, file=path)
    pack, notes = await off_loop(lambda: gather_pack(layout, root))
    digest = await anyio.to_thread.run_sync(write_pack, pack, path)
    show_finding_lines(call.console, notes)
    if options.json:
        releases = [release.to_json() for release in pack.releases]
        content = {"root": root, "nodes": sorted(pack.nodes), "releases": releases}
        call.console.json({"file": path, "sha256": digest, **content})
    else:
        held = f"{counted(len(pack.nodes), 'node')} and {counted(len(pack.releases), 'release')}"
        call.console.out(f"Packed {root} into {options.file}: {held}, sha256 {digest}")
    return 0
