"""`swaw skill`."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

import anyio.to_thread

from swaw_async.api.datahome import off_loop
from swaw_async.cli.findings import show_finding_lines
from swaw_async.cli.invocation import Invocation, Parser, split_at_dashes
from swaw_async.cli.run.summary import swaw_command
from swaw_async.home.maps.batches import Batch, expand
from swaw_async.home.maps.editing import NewSkill, add_skill
from swaw_async.protocol.errors import Problem, quoted, refuse
from swaw_async.protocol.help_text import LANGUAGES
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.skill import ExecCall

SUMMARY = "Add, show and expand skills"
_COMMANDS = {
    "add": "Make a command (after --), a script or a published module a skill",
    "show": "Show a node's help, release, arguments and edges",
    "expand": "Copy a template once for each file that a pattern matches in a space",
}


async def main(call: Invocation) -> int:
    name, parser, words = call.subcommand("skill", _COMMANDS)
    if name == "expand":
        return await _expand(call, parser, words)
    parser.add_argument("id", metavar="ID", help="a node id, such as core/ci/test")
    parser.flag("--json", "print the node as JSON")
    return await (_add if name == "add" else _show)(call, parser, words)


async def _add(call: Invocation, parser: Parser, words: list[str]) -> int:
    parser.usage = "swaw skill add ID [OPTIONS] [-- PROGRAM ARG...]"
    parser.epilog = "With --module or --script, the words after -- are its fixed arguments."
    add = parser.add_argument
    add("-C", dest="directory", metavar="DIR", help="run PROGRAM in DIR, relative to the project")
    add("--module", metavar="P/G/M", help="name a published module, or the module for --script")
    add("--version", metavar="SELECTOR", help="such as 1.2.* (default: the highest major version)")
    add("--script", metavar="FILE", help="copy a script or package into author/ and publish it")
    add("--requires", action="append", default=[], metavar="NODE", help="repeatable")
    add("--summary", metavar="TEXT", help="one line for /.help")
    own, arguments = split_at_dashes(words)
    options = parser.read(own)
    is_exec = not (options.module or options.script)
    if is_exec and not arguments:
        raise refuse("usage", "name what to run: -- PROGRAM [ARG...], --script or --module")
    if options.directory is not None:
        if not is_exec:
            raise refuse("usage", "-C is for -- PROGRAM; a module finds SWAW_PROJECT_DIR itself")
        arguments = list(ExecCall(options.directory, tuple(arguments)).arguments)
    script = options.script and call.caller.absolute(options.script)
    node_id, home = parse_node_id(options.id), call.open_home()
    new = NewSkill(
        node_id,
        arguments,
        options.module,
        options.version,
        script,
        options.requires,
        options.summary,
    )
    await off_loop(lambda: add_skill(home.layout, new))
    if options.requires:
        # Only a warning, so that a pipeline can be added in any order.
        findings = (await home.check(node_id)).findings
        mine = [one for one in findings if node_id in one.nodes and one.severity == "error"]
        warnings = [Problem(p.code, p.message, (), p.file, p.line, None, "warning") for p in mine]
        show_finding_lines(call.console, warnings)
    if options.json:
        call.console.json(await home.describe(node_id))
    else:
        target = node_id + "/.tree" * bool(options.requires)
        call.console.out(f"Added {node_id}. Run it with: {swaw_command(call, target)}")
    return 0


async def _expand(call: Invocation, parser: Parser, words: list[str]) -> int:
    parser.epilog = "Each callable of a copy finds its file in SWAW_INPUT_ITEM."
    add = parser.add_argument
    add("template", metavar="TEMPLATE", help="the subtree to copy, such as core/templates/count")
    add("--over", required=True, metavar="SPACE:GLOB", help="such as 'samples:**/*.csv'")
    add("--at", required=True, metavar="NODE", help="the node beneath which the copies lie")
    parser.flag("--force", "also replace or remove copies that were edited")
    parser.flag("--json", "print the ids of the copies as JSON")
    options = parser.read(words)
    space, _, pattern = options.over.partition(":")
    if not (space and pattern):
        message = f"--over {quoted(options.over)} is not SPACE:GLOB; write, say, 'samples:*.csv'"
        raise refuse("usage", message)
    batch = Batch(parse_node_id(options.template), space, pattern, parse_node_id(options.at))
    layout = call.open_home().layout
    done = await anyio.to_thread.run_sync(lambda: expand(layout, batch, force=options.force))
    show_finding_lines(call.console, done.warnings)
    groups = ("added", "updated", "removed", "unchanged", "edited")
    copies = {group: getattr(done, group) for group in groups}
    if options.json:
        call.console.json({"at": batch.at, **copies})
        return 0
    for copy_id in done.edited:
        call.console.err(f"[NOTE] {copy_id} was edited, and is kept as it is")
    counts = ", ".join(f"{len(ids)} {group}" for group, ids in copies.items() if ids)
    call.console.out(f"Copies of {batch.template} in {batch.at}: {counts or 'none'}")
    return 0


async def _show(call: Invocation, parser: Parser, words: list[str]) -> int:
    parser.add_argument("--language", choices=LANGUAGES, default="en", help="default: en")
    options = parser.read(words)
    node = await call.open_home().describe(options.id, options.language)
    if options.json:
        call.console.json(node)
        return 0
    call.console.out(f"{node['id']} ({'callable' if node['callable'] else 'category'})")
    for label, value in _facts(node):
        call.console.out(f"  {label:<15}{value}")
    if node["help"]:
        call.console.out("\n" + "\n".join(node["help"].strip().splitlines()))
    return 0


def _facts(node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if node["callable"]:
        yield "module", f"{node['module']} {node['version']}, executable {node['executable']}"
        release = node["moduleRelease"]
        found = release and f"{release['version']}, sha256 {release['executableSha256']}"
        yield "release", found or f"none: {node['releaseProblem']}"
        yield "arguments", shlex.join(node["arguments"]) or "none"
    yield from ((key, node[key]) for key in ("kind", "order") if node[key])
    for edge in node["edges"]:
        origin = f" (from {edge['declaredIn']})" if edge["declaredIn"] != node["id"] else ""
        yield edge["verb"], edge["target"] + origin
    for key, value in node["settings"].items():
        if key != "cleanup":
            yield key, json.dumps(value, ensure_ascii=False)
    if node["children"]:
        yield "children", f"{len(node['children'])}; `swaw {node['id']}/.help` lists them"
