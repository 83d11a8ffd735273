"""`swaw skill`."""

import contextlib
import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from swaw_async.api import skills
from swaw_async.api.editing import Batch, expand_batch, mend_ignore_files
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import Problem, Refusal, quoted, refuse
from swaw_async.protocol.names import parse_node_id
from swaw_async.protocol.programs.dependencies import merged
from swaw_async.protocol.skill import ExecCall
from swaw_async.protocol.wording import counted


async def run_add(call: Invocation) -> int:
    arguments = call.options.passed
    is_exec = not (call.options.module or call.options.script)
    if is_exec and not arguments:
        raise refuse("usage", "name what to run: -- PROGRAM [ARG...], --script or --module")
    if call.options.directory is not None:
        if not is_exec:
            raise refuse("usage", "-C is for -- PROGRAM; a module finds SWAW_PROJECT_DIR itself")
        arguments = list(ExecCall(call.options.directory, tuple(arguments)).arguments)
    fields = call.given("module", "version", "requires", "summary")
    entry, packages = call.options.entry, call.options.packages
    if call.options.script:
        script = call.caller.absolute(call.options.script)
        fields["script"] = skills.Program.as_given(script, entry, packages, call.caller.directory)
    elif entry is not None or packages:
        raise refuse("usage", "--entry and --with are for a script; name it with --script")
    node_id, home = parse_node_id(call.options.id), call.open_home()
    warnings = await skills.add_skill(home, skills.NewSkill(node_id, arguments, **fields))
    for note in await mend_ignore_files(home.path, for_sdists=False):
        call.console.err(f"[NOTE] {note}")
    if call.options.script:
        warnings += await skills.warnings_of_git(home, call.caller, [node_id])
    if call.options.requires:
        # Only a warning, so that a pipeline can be added in any order.
        findings = (await home.check(node_id)).findings
        mine = [one for one in findings if node_id in one.nodes and one.severity == "error"]
        warnings += [replace(one, column=None, severity="warning") for one in mine]
    call.warn(warnings)
    if call.options.json:
        return call.answer(await home.describe(node_id) | _as_json(warnings))
    target = f"{node_id}/.tree" if call.options.requires else node_id
    call.console.out(f"Added {node_id}. Run it with: {call.suggest(target)}")
    with contextlib.suppress(Refusal):  # A broken help file does not undo the adding.
        call.console.out(f"To change it, {_how_to_edit(call, await home.describe(node_id))}")
    return 0


def _as_json(warnings: list[Problem]) -> dict[str, Any]:
    return {"warnings": [one.to_json() for one in warnings]}


def _how_to_edit(call: Invocation, node: dict[str, Any]) -> str:
    then = f", then run: {call.suggest('skill', 'update', node['id'])}" if node["source"] else ""
    return f"edit {node['edit']}{then}"


async def run_update(call: Invocation) -> int:
    options, home = call.options, call.open_home()
    node_id = parse_node_id(options.id)
    script = call.caller.absolute(options.script) if options.script else None
    update = skills.SkillUpdate(
        node_id,
        script,
        options.entry,
        tuple(options.packages),
        options.force,
        call.caller.directory,
    )
    publication, warnings = await skills.update_skill(home, update)
    warnings += await skills.warnings_of_git(home, call.caller, [node_id])
    call.warn(warnings)
    is_new = publication is not None and publication.is_new
    text = f"{node_id} is up to date"
    if publication is not None:
        text = f"{'Published' if is_new else 'Unchanged'} {publication.release}"
    node = await home.describe(node_id)
    return call.answer(node | {"published": is_new} | _as_json(warnings), text)


async def run_remove(call: Invocation) -> int:
    node_id = parse_node_id(call.options.id)
    removed = await skills.remove_skill(call.open_home(), node_id, recursive=call.options.recursive)
    for directory in removed.kept_sources:
        call.console.err(f"[NOTE] {directory} is kept, as no original holds all that it does")
    beneath = len(removed.nodes) - 1
    text = f"Removed {node_id}" + (f" and {counted(beneath, 'node')} beneath it" if beneath else "")
    sources = {"removedSources": removed.removed_sources, "keptSources": removed.kept_sources}
    return call.answer({"removed": removed.nodes, **sources}, text)


async def run_import(call: Invocation) -> int:
    options, home = call.options, call.open_home()
    directory, at = call.caller.absolute(options.directory), parse_node_id(options.at)
    packages = merged((), options.packages)
    imported, problems = await skills.import_skills(
        home, directory, at, packages, force=options.force
    )
    if not imported:
        raise Refusal(*problems)
    findings = [warning for one in imported for warning in one.warnings]
    findings += await skills.warnings_of_git(home, call.caller, [one.id for one in imported])
    findings += problems
    call.warn(findings)
    rows = [
        {
            "id": one.id,
            "folder": one.folder,
            "callables": one.callables,
            "undeclaredImports": one.undeclared,
        }
        for one in imported
    ]
    callables = counted(sum(len(one.callables) for one in imported), "callable")
    left_out = f"; {len(problems)} could not be imported" if problems else ""
    total = f"Imported {counted(len(imported), 'skill')} with {callables}{left_out}"
    listing = f"List them with: {call.suggest(f'{at}/.help')}"
    document = {"skills": rows, "findings": [one.to_json() for one in findings]}
    call.answer(document, total, listing)
    return 1 if problems else 0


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
    lines += [f"  {label:<15}{value}" for label, value in _facts(call, node)]
    if node["help"]:
        lines += ["", *node["help"].strip().splitlines()]
    return call.answer(node, *lines)


def _facts(call: Invocation, node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if node["callable"]:
        yield "module", f"{node['module']} {node['version']}, executable {node['executable']}"
        if release := node["moduleRelease"]:
            yield "release", f"{release['version']}, sha256 {release['executableSha256']}"
        else:
            yield "release", f"none: {node['releaseProblem']}"
        yield "arguments", shlex.join(node["arguments"]) or "none"
    if node["edit"]:
        yield "edit", _how_to_edit(call, node).removeprefix("edit ")
    if source := node["source"]:
        if source.get("with"):
            yield "with", shlex.join(source["with"])
        if source["problem"]:
            yield "stale", source["problem"]
    yield from ((key, node[key]) for key in ("kind", "order") if node[key])
    for edge in node["edges"]:
        origin = f" (from {edge['declaredIn']})" if edge["declaredIn"] != node["id"] else ""
        yield edge["verb"], edge["target"] + origin
    for key, value in node["settings"].items():
        if key != "cleanup":
            yield key, json.dumps(value, ensure_ascii=False)
    if node["children"]:
        yield "children", f"{len(node['children'])}; `swaw {node['id']}/.help` lists them"
