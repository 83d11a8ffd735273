"""Hands a command line to its command, and turns refusals into messages."""

import functools
import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from types import ModuleType

import anyio
import anyio.to_thread

import swaw_async
from swaw_async.cli import commands
from swaw_async.cli.invocation import HelpShown, Invocation
from swaw_async.protocol.errors import Refusal, io_refusal, refuse

Command = Callable[[Invocation], Awaitable[int]]

# These live above this package, so `swaw_async.launch` hands them in.
_SERVERS = {
    "host": "Start, stop, inspect and pin the resident host",
    "mcp": "Serve skills to an AI agent over MCP on stdio",
    "ui": "Browse, plan and run in a local web page",
}
# For the shells' completion scripts, not for people.
_HIDDEN = ("complete",)

_USAGE = """usage: swaw [--home DIR] [--user ID] [--no-host] [OPTIONS] TARGET [ARG...]
       swaw [--home DIR] [--user ID] [--no-host] COMMAND [ARG...]

Targets:
  core/ci/test [ARG...]         Run this one node; every ARG goes to its module
  core/ci/.tree                 Run the subtree and what it requires, in the declared order
  core/ci/.tree.parent-success  The same, with every child after its parent's success
  core/ci/.tree.no-structure    The same, ordered by explicit edges alone
  core/ci/.plan                 Show the plan and run nothing
  core/.help [DEPTH]            List nodes with their summaries

Commands:
{commands}

Options:
  --home DIR   The DataHome (default: SWAW_HOME, else the nearest .swaw upward)
  --user ID    Call as this Harness user
  --no-host    Run in this process
  --json       Print one JSON document; for one node, put it before the target
  --version    Print the version

Add --help to a method or a command for its own options."""


@functools.cache
def _command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


def _command_module(name: str) -> ModuleType:
    return importlib.import_module(f"{commands.__name__}.{name}")


def command_summaries() -> dict[str, str]:
    own = {name: _command_module(name).SUMMARY for name in _command_names() if name not in _HIDDEN}
    return dict(sorted((own | _SERVERS).items()))


async def run_command_line(call: Invocation, command: Command | None = None) -> int:
    """The exit code. `command` stands in for one that lives above this package."""
    code = 1
    with anyio.CancelScope() as scope, call.interrupts.handled_by(scope.cancel):
        try:
            if call.line.fault:
                raise refuse("usage", call.line.fault)
            code = await (command or _dispatch)(call)
        except HelpShown as shown:
            call.console.out(str(shown))
            code = 0
        except Refusal as refusal:
            report_refusal(call, refusal)
        except OSError as error:
            report_refusal(call, io_refusal(error))
        except Exception as error:
            if call.caller.environment.get("SWAW_DEBUG"):
                raise
            message = f"swaw has a bug: {error!r}; report it with the output of SWAW_DEBUG=1"
            report_refusal(call, refuse("internal", message))
        if not call.interrupts.received:
            await call.console.drain()
    return call.interrupts.exit_code or code


def report_refusal(call: Invocation, refusal: Refusal) -> None:
    for line in refusal.lines():
        call.console.err(f"[ERROR] {line}")
    words = " ".join(call.line.after)
    as_json = not call.line.names_one_node and (
        "--format json" in words or "--format=json" in words
    )
    if as_json or call.line.has_option("--json"):
        call.console.json(refusal.to_json())


async def _dispatch(call: Invocation) -> int:
    head = call.line.head
    if call.line.names_a_target:
        from swaw_async.cli.targets import run_target

        return await run_target(call)
    if head is None and "--version" in call.line.before:
        call.console.out(f"swaw {swaw_async.__version__}")
        return 0
    if head is None and not {"-h", "--help"} & set(call.line.before):
        raise refuse("usage", "name a target or a command; see `swaw --help`")
    if head is None or head == "help":
        table = "\n".join(f"  {name:<12} {text}" for name, text in command_summaries().items())
        raise HelpShown(_USAGE.format(commands=table))
    if head not in _command_names():
        from swaw_async.cli.mistyped import unknown_word

        known = [name for name in (*_command_names(), *_SERVERS) if name not in _HIDDEN]
        raise await anyio.to_thread.run_sync(unknown_word, call, head, known)
    code: int = await _command_module(head).main(call)
    return code
