"""Calls that name a target: one node, the three tree methods, `/.plan` and `/.help`."""

from swaw_async import DataHome, Plan
from swaw_async.api.datahome import off_loop
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import read_target_options
from swaw_async.cli.run.execute import run_plan, show_warnings
from swaw_async.cli.values import one_value_each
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
    if call.options.watch:
        from swaw_async.cli.watch import watch

        return await watch(call, home, lambda: _plan(call, home, target))
    return await run_plan(call, home, await _plan(call, home, target))


async def _plan(call: Invocation, home: DataHome, target: Target) -> Plan:
    selection = call.given("skip", "closed", "from_run")
    return await home.plan(
        str(target), call.options.passed, params=one_value_each(call.options.params), **selection
    )


async def _show_plan(call: Invocation, target: Target) -> int:
    plan = await _plan(call, call.open_home(), Target(target.node, MODE_NAMES[call.options.mode]))
    return await show_plan(call, plan, call.options.format)


async def show_plan(call: Invocation, plan: Plan, format: str = "text") -> int:
    from swaw_async import render_plan

    show_warnings(call, plan)
    format = "json" if call.options.json else format
    text = await off_loop(lambda: render_plan(plan, format))
    call.console.write(STDOUT, text.encode())
    if format == "mermaid":
        from swaw_async.api.pictures import mermaid_warnings

        call.warn(mermaid_warnings(text))
    return 0


async def _show_help(call: Invocation, target: Target) -> int:
    entries = await call.open_home().help(target.node, call.options.depth, call.options.language)
    return call.answer({"nodes": [entry._asdict() for entry in entries]}, *map(str, entries))
