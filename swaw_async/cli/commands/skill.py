"""`swaw skill`."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from swaw_async.api.editing import Batch, NewSkill, add_skill, expand_batch, mend_ignore_files
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.skill import ExecCall


async def run_add(call: Invocation) -> int:
    arguments = call.options.passed
    is_exec = not (call.options.module or call.options.script)
    if is_exec and not arguments:
        raise refuse("usage", "name what to run: -- PROGRAM [ARG...], --script or --module")
    if call.options.directory is not None:
        if not is_exec:
            raise refuse("usage", "-C is for -- PROGRAM; a module finds SWAW_PROJECT_DIR itself")
        arguments = list(ExecCall(call.options.directory, tuple(arguments)).arguments)
    fields = call.given("module", "version", "script", "requires", "summary")
    if call.options.script:
        fields["script"] = call.caller.absolute(call.options.script)
    node_id, home = parse_node_id(call.options.id), call.open_home()
    await add_skill(home, NewSkill(node_id, arguments, **fields))
    for note in await mend_ignore_files(home.path, for_sdists=False):
        call.console.err(f"[NOTE] {note}")
    if call.options.requires:
        # Only a warning, so that a pipeline can be added in any order.
        findings = (await home.check(node_id)).findings
        mine = [one for one in findings if node_id in one.nodes and one.severity == "error"]
        call.warn([replace(one, column=None, severity="warning") for one in mine])
    if call.options.json:
        call.console.json(await home.describe(node_id))
    else:
        target = f"{node_id}/.tree" if call.options.requires else node_id
        call.console.out(f"Added {node_id}. Run it with: {call.suggest(target)}")
    return 0


async def run_expand(call: Invocation) -> int:
    options = call.options
    space, _, pattern = options.over.partition(":")
    if not (space and pattern):
        message = f"--over {quoted(options.over)} is not SPACE:GLOB; write, say, 'samples:*.csv'"
        raise refuse("usage", message)
    batch = Batch(parse_node_id(options.template), space, pattern, parse_node_id(options.at))
    done = await expand_batch(call.open_home(), batch, force=options.force)
    call.warn(done.warnings)
    groups = ("added", "updated", "removed", "unchanged", "edited")
    copies = {group: getattr(done, group) for group in groups}
    if not options.json:
        for copy_id in done.edited:
            call.console.err(f"[NOTE] {copy_id} was edited, and is kept as it is")
    counts = ", ".join(f"{len(ids)} {group}" for group, ids in copies.items() if ids)
    text = f"Copies of {batch.template} in {batch.at}: {counts or 'none'}"
    return call.answer({"at": batch.at, **copies}, text)


async def run_show(call: Invocation) -> int:
    node = await call.open_home().describe(call.options.id, call.options.language)
    lines = [f"{node['id']} ({'callable' if node['callable'] else 'category'})"]
    lines += [f"  {label:<15}{value}" for label, value in _facts(node)]
    if node["help"]:
        lines += ["", *node["help"].strip().splitlines()]
    return call.answer(node, *lines)


def _facts(node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if node["callable"]:
        yield "module", f"{node['module']} {node['version']}, executable {node['executable']}"
        if release := node["moduleRelease"]:
            yield "release", f"{release['version']}, sha256 {release['executableSha256']}"
        else:
            yield "release", f"none: {node['releaseProblem']}"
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
