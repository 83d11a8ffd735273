"""`swaw init`."""

import os

from swaw_async.api.editing import create_home, mend_ignore_files
from swaw_async.cli.invocation import Invocation
from swaw_async.client.locate import HOME_NAME, choose_home, locate_home


async def run(call: Invocation) -> int:
    root = locate_home(call.line.home or HOME_NAME, call.caller.directory)[0] or ""
    # A call of a task makes a DataHome that has only the tasks.
    verb = "Set up" if os.path.isdir(root) else "Created"
    created = await create_home(root)
    hint = f"Try: {call.suggest('core/helloworld')}"
    text = f"{verb} {root}\n{hint}" if created else f"{root} is already a DataHome"
    call.answer({"home": root, "created": created}, text)
    for note in await mend_ignore_files(root, for_sdists=True):
        call.console.err(f"[NOTE] {note}")
    other = choose_home(None, call.caller.directory, call.caller.environment)[0]
    if call.line.home is None and other != root:
        call.console.err(f"[NOTE] SWAW_HOME is set, so calls go to {other} until you unset it")
    return 0
