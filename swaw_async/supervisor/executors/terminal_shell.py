"""Leaves Ctrl-C to the program, where a task with the terminal is one command.

dash dies of a Ctrl-C once its program has ended, even if that program, such as a debugger, caught
it and succeeded. A longer script is left as it is, since Ctrl-C must stop its next command.
"""

import re

from swaw_async.protocol.skill import ExecCall
from swaw_async.protocol.tasks.shells import sh_script_position

_MAY_BE_SEVERAL_COMMANDS = re.compile(r"[\n;&|`]|\$\(|(^|\s)(eval|source)\s|^\s*\.\s")


def for_terminal_shell(arguments: tuple[str, ...]) -> tuple[str, ...]:
    """The arguments that `exec` needs in place of these."""
    directory, command = ExecCall.parse(arguments)
    at = sh_script_position(command)
    if at is None or _MAY_BE_SEVERAL_COMMANDS.search(command[at]):
        return arguments
    script = f"trap : INT; {command[at]}"
    return ExecCall(directory, (*command[:at], script, *command[at + 1 :])).arguments
