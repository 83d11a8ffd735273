"""Calls that name a target: one node, the three tree methods, `/.plan` and `/.help`."""

import functools

from swaw_async.api.datahome import off_loop
from swaw_async.cli.invocation import Invocation, Parser, split_at_dashes, whole_number
from swaw_async.cli.run.execute import run_plan, show_warnings
from swaw_async.cli.run.options import add_run_options, add_selection_options
from swaw_async.planner.views import FORMATS, render_plan
from swaw_async.protocol.help_text import LANGUAGES
from swaw_async.protocol.names import MODE_NAMES, Target, parse_target
from swaw_async.protocol.records import STDOUT

_FROM_RUN = "take a lone node's inputs from this Run"
_DYNAMIC = "Words after -- are dynamic arguments for every selected callable."


async def run_target(call: Invocation) -> int:
    target = parse_target((call.line.head or "").removesuffix("/"))
    if target.method == "help":
        return await _help(call, target)
    if target.method == "plan":
        return await _plan(call, target)
    if target.method == "node":
        options, arguments = _node_parser().read(call.line.before), call.line.after
        home = call.open_home()
        plan = await home.plan(str(target), arguments, from_run=options.from_run)
    else:
        own, arguments = split_at_dashes(call.words)
        options = _tree_parser(target.method).read(own)
        home = call.open_home()
        plan = await home.plan(str(target), arguments, skip=options.skip, closed=options.closed)
    return await run_plan(call, home, plan, options)


@functools.cache
def _node_parser() -> Parser:
    parser = Parser("swaw", "Runs one node.", usage="swaw [OPTIONS] NODE [ARG...]")
    add_run_options(parser)
    parser.add_argument("--from-run", metavar="RUN", help=_FROM_RUN)
    return parser


@functools.cache
def _tree_parser(method: str) -> Parser:
    parser = Parser(f"swaw NODE/.{method}", f"Runs a subtree and what it requires. {_DYNAMIC}")
    add_run_options(parser)
    add_selection_options(parser)
    return parser


async def _plan(call: Invocation, target: Target) -> int:
    parser = Parser("swaw NODE/.plan", f"Shows the plan and runs nothing. {_DYNAMIC}")
    parser.add_argument("--mode", choices=MODE_NAMES, default="tree", help="default: tree")
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    parser.flag("--json", "the same as --format json")
    add_selection_options(parser)
    parser.add_argument("--from-run", metavar="RUN", help=_FROM_RUN)
    own, arguments = split_at_dashes(call.words)
    options = parser.read(own)
    plan = await call.open_home().plan(
        str(Target(target.node, MODE_NAMES[options.mode])),
        arguments,
        skip=options.skip,
        closed=options.closed,
        from_run=options.from_run,
    )
    show_warnings(call, plan)
    format = "json" if options.json else options.format
    call.console.write(STDOUT, (await off_loop(lambda: render_plan(plan, format))).encode())
    return 0


async def _help(call: Invocation, target: Target) -> int:
    parser = Parser("swaw NODE/.help", "Lists a node and those beneath it, with their summaries.")
    depth = "how many levels to show, from 1 to 64 (default: 1)"
    parser.add_argument("depth", nargs="?", type=whole_number(1), default=1, help=depth)
    parser.add_argument("--language", choices=LANGUAGES, default="en", help="default: en")
    parser.flag("--json", "print the list as JSON")
    options = parser.read(call.words)
    entries = await call.open_home().help(target.node, options.depth, options.language)
    if options.json:
        call.console.json({"nodes": [entry._asdict() for entry in entries]})
    else:
        call.console.out("\n".join(map(str, entries)))
    return 0
