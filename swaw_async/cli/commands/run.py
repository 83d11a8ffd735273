"""`swaw run NAME...`, which is also `swaw NAME...`."""

import anyio.to_thread

from swaw_async import Refusal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.run.execute import run_plan
from swaw_async.cli.values import split_names


async def run(call: Invocation) -> int:
    names, params = split_names(call.options.names)
    if not names:
        from swaw_async.cli.tasks import show_tasks

        return await show_tasks(call)
    selection = call.given("skip", "closed")
    params = dict(call.options.params) | params
    try:
        home = call.open_home()
        plan = await home.plan(names, call.options.passed, params=params, **selection)
    except Refusal as refusal:
        # Without `run`, the first word may as well be a mistyped command.
        is_first = refusal.code == "no-home" or refusal.nodes == [names[0]]
        if call.line.head == names[0] and is_first:
            from swaw_async.cli.mistyped import unknown_word

            raise await anyio.to_thread.run_sync(unknown_word, call, names[0]) from None
        raise
    return await run_plan(call, home, plan)
