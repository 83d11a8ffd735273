"""`swaw atoms`: check, compile, load and draw a corpus of knowledge atoms."""

from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread

from swaw_async.api.atoms import Report, check_atoms, draw_atoms, load_atoms, write_atoms
from swaw_async.api.pictures import mermaid_warnings
from swaw_async.cli.commands.check import show_findings
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.wording import counted

Result = TypeVar("Result")


async def _read(call: Invocation, work: Callable[..., Result], *arguments: object) -> Result:
    """Reads the corpus on a thread. That changes nothing, so an interrupt need not wait for it."""
    path = call.caller.absolute(call.options.corpus)
    return await anyio.to_thread.run_sync(work, path, *arguments, abandon_on_cancel=True)


def _show(call: Invocation, report: Report) -> int:
    return show_findings(call, len(report.atoms), len(report.edges), report.findings)


async def run_check(call: Invocation) -> int:
    _, report = await _read(call, check_atoms, call.options.kinds, call.options.missing)
    return _show(call, report)


async def run_compile(call: Invocation) -> int:
    if not call.options.out:
        raise refuse("usage", "-o needs a directory; see `swaw atoms compile --help`")
    corpus, report = await _read(call, check_atoms, call.options.kinds, call.options.missing)
    if report.has_errors:
        return _show(call, report)
    out = call.caller.absolute(call.options.out)
    changes = await anyio.to_thread.run_sync(write_atoms, corpus, report, out)
    if not call.options.json:
        call.warn(report.findings)
    findings = [finding.to_json() for finding in report.findings]
    totals = {"nodes": len(report.atoms), "edges": len(report.edges), "findings": findings}
    removals = [f"Removed {one}, which is not in the sources" for one in changes["removed"]]
    counts = ", ".join(f"{len(ids)} {name}" for name, ids in changes.items())
    text = f"{counted(len(report.atoms), 'atom')} in {out}: {counts}"
    return call.answer(totals | changes, *removals, text)


async def run_load(call: Invocation) -> int:
    options = call.options
    choices = (options.enhance, options.content, options.missing)
    bodies, left_out = await _read(call, load_atoms, options.ids, *choices)
    warnings = [problem for problem in left_out if problem.severity == "warning"]
    skipped = [problem for problem in left_out if problem.severity == "note"]
    # Also under --json: a program that reads only `order` would hide a lost prerequisite.
    call.warn(warnings)
    if options.json:
        document: dict[str, object] = {"order": list(bodies)}
        if warnings:
            document["warnings"] = [problem.to_json() for problem in warnings]
        if skipped:
            document["skipped"] = [problem.to_json() for problem in skipped]
        call.console.json(document | ({"content": bodies} if options.content else {}))
        return 0
    call.warn(skipped)
    for atom_id, body in bodies.items():
        body = body.replace("\r\n", "\n").rstrip()
        call.console.out(f"<!-- {atom_id} -->\n{body}\n" if options.content else atom_id)
    return 0


async def run_graph(call: Invocation) -> int:
    format = "json" if call.options.json else call.options.format
    text = await _read(call, draw_atoms, format)
    call.console.out(text.rstrip("\n"))
    if format == "mermaid":
        call.warn(mermaid_warnings(text))
    return 0
