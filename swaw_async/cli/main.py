"""Hands a command line to its command, and turns refusals into messages."""

import importlib
from collections.abc import Awaitable, Callable

import anyio

import swaw_async
from swaw_async.cli import grammar
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import HelpShown, names_asked_about, overview, read_command_options
from swaw_async.client.locate import choose_home, has_task_file
from swaw_async.client.options import COMMANDS, CommandLine
from swaw_async.protocol.errors import Refusal, io_refusal, refuse

Handler = Callable[[Invocation], Awaitable[int]]


async def run_command_line(call: Invocation, handler: Handler | None = None) -> int:
    """Carries a call out, and gives its exit code. `handler` replaces the usual dispatch."""
    code = 1
    with anyio.CancelScope() as scope, call.interrupts.handled_by(scope.cancel):
        try:
            if call.line.fault:
                raise refuse("usage", call.line.fault)
            await _note_a_hidden_task(call)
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
        from swaw_async.cli.tasks import show_tasks

        call.options = read_command_options(CommandLine(["run", *call.line.before]))
        return await show_tasks(call)
    if head is None or head == "help":
        raise HelpShown(overview())
    if names := names_asked_about(call.line):
        from swaw_async.cli.tasks import show_help

        return await show_help(call, names)
    # Only `launch` may start a server, so that no host ever runs one for a client.
    if head in grammar.SERVER_PACKAGES:
        raise refuse("usage", f"`swaw {head}` is not for a host to run; call it with --no-host")
    module = "run" if call.line.runs_names else head
    return await run_command(call, f"swaw_async.cli.commands.{module}")


async def _note_a_hidden_task(call: Invocation) -> None:
    head = call.line.head
    # A message would land in a line that is being completed.
    if head in COMMANDS and head not in ("run", "complete") and _may_have_tasks(call):
        from swaw_async.cli.tasks import note_if_hidden

        await note_if_hidden(call, head)


def _may_have_tasks(call: Invocation) -> bool:
    """Spares a call such as `swaw host status` the import of the engine."""
    root, _ = choose_home(call.line.home, call.caller.directory, call.caller.environment)
    return root is not None and has_task_file(root)
