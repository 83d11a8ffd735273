"""Calls that name a target: one node, the three tree methods, `/.plan` and `/.help`."""

from swaw_async import render_plan
from swaw_async.api.datahome import off_loop
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import read_target_options
from swaw_async.cli.run.execute import run_plan, show_warnings
from swaw_async.protocol.names import MODE_NAMES, Target, parse_target
from swaw_async.protocol.records import STDOUT


async def run_target(call: Invocation) -> int:
    target = parse_target((call.line.head or "").removesuffix("/"))
    call.options = read_target_options(call.line, target.method)
    if target.method == "help":
        return await _show_help(call, target)
    if target.method == "plan":
        return await _show_plan(call, target)
    home = call.open_home()
    if target.method == "node":
        plan = await home.plan(str(target), call.options.passed, from_run=call.options.from_run)
    else:
        plan = await home.plan(
            str(target), call.options.passed, skip=call.options.skip, closed=call.options.closed
        )
    return await run_plan(call, home, plan)


async def _show_plan(call: Invocation, target: Target) -> int:
    plan = await call.open_home().plan(
        str(Target(target.node, MODE_NAMES[call.options.mode])),
        call.options.passed,
        skip=call.options.skip,
        closed=call.options.closed,
        from_run=call.options.from_run,
    )
    show_warnings(call, plan)
    format = "json" if call.options.json else call.options.format
    call.console.write(STDOUT, (await off_loop(lambda: render_plan(plan, format))).encode())
    return 0


async def _show_help(call: Invocation, target: Target) -> int:
    entries = await call.open_home().help(target.node, call.options.depth, call.options.language)
    return call.answer({"nodes": [entry._asdict() for entry in entries]}, *map(str, entries))
