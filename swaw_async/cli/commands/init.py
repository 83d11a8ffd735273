"""`swaw init`."""

import os

from swaw_async.api.datahome import off_loop
from swaw_async.cli.invocation import Invocation, Parser
from swaw_async.cli.run.summary import swaw_command
from swaw_async.client.locate import HOME_NAME, locate_home
from swaw_async.home.layout import Layout
from swaw_async.home.maps.editing import initialise
from swaw_async.protocol.errors import refuse

SUMMARY = "Create a DataHome in ./.swaw"


async def main(call: Invocation) -> int:
    parser = Parser("swaw init", "Creates ./.swaw, or the --home given, with the default map.")
    parser.flag("--json", "print the result as JSON")
    options = parser.read(call.words)
    root = locate_home(call.line.home or HOME_NAME, call.caller.directory)[0] or ""
    # Its .gitignore would hide a whole project from git.
    is_in_use = os.path.isdir(root) and any(name[0] != "." for name in os.listdir(root))
    if is_in_use and not os.path.isdir(os.path.join(root, "admin")):
        message = f"this directory holds other files; name a new one, such as {HOME_NAME} in it"
        raise refuse("exists", message, file=root)
    created = await off_loop(lambda: initialise(Layout(root)))
    if options.json:
        call.console.json({"home": root, "created": created})
    elif created:
        call.console.out(f"Created {root}\nTry: {swaw_command(call, 'core/helloworld')}")
    else:
        call.console.out(f"{root} is already a DataHome")
    other = locate_home(call.caller.environment.get("SWAW_HOME"), call.caller.directory)[0]
    if call.line.home is None and other != root:
        call.console.err(f"[NOTE] SWAW_HOME is set, so calls go to {other} until you unset it")
    return 0
