"""`swaw space`."""

from swaw_async.api.datahome import off_loop
from swaw_async.cli.invocation import Invocation
from swaw_async.home.space_editing import add_mount, create_space, local_mount
from swaw_async.home.spaces import find_space

SUMMARY = "Create resource spaces, and mount data as one"
_COMMANDS = {
    "create": "Create a space for your own data",
    "mount": "Make a space of a local directory",
}


async def main(call: Invocation) -> int:
    name, parser, words = call.subcommand("space", _COMMANDS)
    parser.add_argument("name", metavar="NAME")
    if name == "mount":
        parser.add_argument("source", metavar="DIR")
    options, layout = parser.read(words), call.open_home().layout

    def work() -> str:
        if name == "create":
            create_space(layout, options.name)
        else:
            mount = local_mount(layout, call.caller.absolute(options.source))
            add_mount(layout, options.name, mount)
        return f"The space {options.name} is at {find_space(layout, options.name).root}"

    call.console.out(await off_loop(work))
    return 0
