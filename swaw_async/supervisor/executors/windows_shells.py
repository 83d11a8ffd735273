"""Gets a script and its arguments to a shell on Windows unchanged.

`exec` quotes a command line by the C runtime's rules, and two shells read it by others. The sh of
MSYS2 and of Git expands `*`, `~`, `{a,b}` and `@file`, takes `'` for a quote, halves `\\\\`,
and cuts a long word short. cmd.exe does not know `\\"`. What they would change goes in variables.
"""

import re
import shlex

from swaw_async.protocol.skill import ExecCall
from swaw_async.protocol.tasks.shells import is_cmd, sh_script_position

_SCRIPT, _ARGUMENTS = "SWAW_SH_SCRIPT", "SWAW_SH_ARGUMENTS"
_RETURN, _QUOTE = "SWAW_SH_RETURN", "SWAW_CMD_QUOTE"
_PLAIN_WORD = re.compile(r"[\w+,./:= -]{0,1000}")

Words = tuple[str, ...]


def for_windows_shell(arguments: Words) -> tuple[Words, dict[str, str]]:
    """The arguments that `exec` needs in place of these, and the variables that go with them."""
    directory, command = ExecCall.parse(arguments)
    variables: dict[str, str] = {}
    if (position := sh_script_position(command)) is not None:
        command, variables = _for_sh(command, position)
    elif len(command) > 2 and is_cmd(command[0]) and command[-2].lower() == "/c":
        command = (*command[:-1], command[-1].replace('"', f"%{_QUOTE}%"))
        variables = {_QUOTE: '"'}
    return ExecCall(directory, command).arguments, variables


def _for_sh(command: Words, position: int) -> tuple[Words, dict[str, str]]:
    script, name, words = command[position], command[position + 1], command[position + 2 :]
    variables = {}
    if "\\\\" in script:
        variables[_SCRIPT] = f"unset {_SCRIPT}; {script}"
        script = f'eval "${{{_SCRIPT}?}}"'
    if not all(map(_PLAIN_WORD.fullmatch, words)):
        # An MSYS sh drops each carriage return from the code that it reads.
        variables[_ARGUMENTS] = shlex.join(words).replace("\r", f"'\"${_RETURN}\"'")
        variables[_RETURN] = "\r"
        # This shares the script's first line, so that the shell's line numbers stay right.
        script, words = f'eval "set -- ${{{_ARGUMENTS}?}}"; unset {_ARGUMENTS}; {script}', ()
    # Only a word with a space gets quotes, and sh misreads those of one that begins like `C:`.
    return (*command[:position], f" {script}", name, *words), variables
