"""`swaw run NAME...`, which is also `swaw NAME...`."""

import os
from functools import partial

import anyio.to_thread

from swaw_async import DataHome
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.run.execute import run_plan
from swaw_async.cli.targets import show_plan
from swaw_async.cli.values import one_value_each, split_names
from swaw_async.client.locate import TASK_FILE, has_task_file, locate_home
from swaw_async.protocol.errors import Refusal, quoted, refuse


async def run(call: Invocation) -> int:
    names, params = split_names(call.options.names)
    if params and not names:
        raise refuse("usage", f"{quoted(call.options.names[0])} sets a parameter; name a task too")
    if not names:
        from swaw_async.cli.tasks import show_tasks

        return await show_tasks(call)
    selection = call.given("skip", "closed")
    params = one_value_each([*call.options.params, *params.items()])
    try:
        home = call.open_home()
        _note_another_project(call, home)
        make_plan = partial(home.plan, names, call.options.passed, params=params, **selection)
        if call.options.watch and not call.options.dry_run:
            from swaw_async.cli.watch import watch

            return await watch(call, home, make_plan)
        plan = await make_plan()
    except Refusal as refusal:
        # Without `run`, the first word may as well be a mistyped command.
        is_first = refusal.code == "no-home" or refusal.nodes == [names[0]]
        if call.line.head == names[0] and is_first:
            from swaw_async.cli.mistyped import unknown_word

            raise await anyio.to_thread.run_sync(unknown_word, call, names[0]) from None
        raise
    if call.options.dry_run:
        return await show_plan(call, plan)
    return await run_plan(call, home, plan)


def _note_another_project(call: Invocation, home: DataHome) -> None:
    """Says so if a SWAW_HOME from the shell's start-up file leads away from the tasks here."""
    variables = call.caller.environment
    if call.line.home or not variables.get("SWAW_HOME") or "SWAW_RUN_ID" in variables:
        return
    nearest, _ = locate_home(None, call.caller.directory)
    if (
        nearest
        and has_task_file(nearest)
        and os.path.realpath(nearest) != os.path.realpath(home.path)
    ):
        path = os.path.join(os.path.dirname(nearest), TASK_FILE)
        call.console.err(
            f"[NOTE] SWAW_HOME is set, so {path} is not used; unset it for those tasks"
        )
