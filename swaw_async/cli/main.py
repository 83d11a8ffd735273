"""Hands a command line to its command, and turns refusals into messages."""

import importlib
from collections.abc import Awaitable, Callable

import anyio
import anyio.to_thread

import swaw_async
from swaw_async.cli import grammar
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import HelpShown, overview, read_command_options
from swaw_async.protocol.errors import Refusal, io_refusal, refuse

Handler = Callable[[Invocation], Awaitable[int]]


async def run_command_line(call: Invocation, handler: Handler | None = None) -> int:
    """Carries a call out, and gives its exit code. `handler` replaces the usual dispatch."""
    code = 1
    with anyio.CancelScope() as scope, call.interrupts.handled_by(scope.cancel):
        try:
            if call.line.fault:
                raise refuse("usage", call.line.fault)
            code = await (handler or _dispatch)(call)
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
    # The line itself is asked, since the refusal may be that its options cannot be parsed.
    if call.line.has_option("--json") or call.line.value_of("--format") == "json":
        call.console.json(refusal.to_json())


async def run_command(call: Invocation, module: str) -> int:
    """Parses a command's options, and calls its function in this module."""
    call.options = read_command_options(call.line)
    name = f"run_{call.options.subcommand}" if call.options.subcommand else "run"
    code: int = await getattr(importlib.import_module(module), name)(call)
    return code


async def _dispatch(call: Invocation) -> int:
    head = call.line.head
    if call.line.names_a_target:
        from swaw_async.cli.targets import run_target

        return await run_target(call)
    if head is None and "--version" in call.line.before:
        call.console.out(f"swaw {swaw_async.__version__}")
        return 0
    if head is None and not any(name in call.line.before for name in grammar.HELP.names):
        raise refuse("usage", "name a target or a command; see `swaw --help`")
    if head is None or head == "help":
        raise HelpShown(overview())
    # Only `launch` may start a server, so that no host ever runs one for a client.
    if head not in grammar.COMMANDS or head in grammar.SERVER_PACKAGES:
        from swaw_async.cli.mistyped import unknown_word

        raise await anyio.to_thread.run_sync(unknown_word, call, head)
    return await run_command(call, f"swaw_async.cli.commands.{head}")
