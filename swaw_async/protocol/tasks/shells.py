"""The command line that runs a task's script, and how a caller's arguments reach the script."""

import re
import sys
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from swaw_async.protocol.tasks.sh_script import ShScript

DEFAULT_SHELL = ("sh", "-e", "-c")


class _Family(NamedTuple):
    """Interpreters that are called alike. `option` gives one its script."""

    programs: str
    option: str
    # What the last word looks like if a `shell` has that option already.
    written_option: str


_SH = _Family(r"(ba|da|a|k|mk|z)?sh", "-c", "-[A-Za-z]*c[A-Za-z]*")
_POWERSHELL = _Family("pwsh|powershell", "-Command", "(?i)-c(om[a-z]*)?")
_PYTHON = _Family(r"py|(python|pypy)[0-9.]*", "-c", "-[A-Za-z]*c")
# These go on reading their own options after the script.
_WITH_OPTIONS = _Family("node|perl|ruby", "-e", "-[A-Za-z]*[eEp]|--eval|--print")
_FAMILIES = (_SH, _POWERSHELL, _PYTHON, _WITH_OPTIONS)
_READS_ARGUMENTS = re.compile(r"argv|ARGV|[aA]rgs\b|argparse|\bclick\b|\btyper\b")


class ScriptCall(NamedTuple):
    """`pass_arguments` is the value for that key of `flow.toml`, if it needs one."""

    command: tuple[str, ...]
    pass_arguments: str | int | None = None


def _family_of(shell: Sequence[str]) -> _Family | None:
    """A wrapper may stand first, as in `uv run python`."""
    for word in reversed(shell):
        name = re.split(r"[/\\]", word)[-1].lower().removesuffix(".exe")
        for family in _FAMILIES:
            if re.fullmatch(family.programs, name):
                return family
    return None


def _shell_of_shebang(line: str) -> list[str]:
    words = line.removeprefix("#!").split()
    if words and words[0].endswith("/env"):
        words = words[2:] if words[1:2] == ["-S"] else words[1:]
    elif words and words[0].startswith("/") and sys.platform == "win32":
        words[0] = words[0].rpartition("/")[2]  # Windows has no /bin, so PATH must have it.
    if _family_of(words) is None:
        step = 'remove the line, and write shell = ["PROGRAM", "OPTION"]'
        raise ValueError(f"swaw does not know which option gives {line!r} a script; {step}")
    return words


def script_call(name: str, written: str, shell: Sequence[str]) -> ScriptCall:
    """How the task `name` is run. A ValueError has the cause and the next step."""
    script = textwrap.dedent(written).strip("\n")
    if script.startswith("#!"):
        shell = _shell_of_shebang(script.partition("\n")[0])
    elif len(shell) == 1 and _family_of(shell) is _SH:
        shell = (*shell, "-e")
    family = _family_of(shell)
    if family and not re.fullmatch(family.written_option, shell[-1]):
        shell = (*shell, family.option)
    if family is _SH:
        return _sh_call(name, script, shell)
    if family is _POWERSHELL:
        return _powershell_call(script, shell)
    if family is None and len(shell) == 1:
        step = 'write the option that takes a script too, as in shell = ["fish", "-c"]'
        raise ValueError(f"swaw does not know how to give {shell[0]!r} a script; {step}")
    if is_cmd(shell[0]) and not _is_one_line(script):
        raise ValueError("cmd would run only the first line of the script; join its lines with &&")
    # cmd.exe would read an argument as code.
    if is_cmd(shell[0]) or not _READS_ARGUMENTS.search(script):
        return ScriptCall((*shell, script), "never")
    return ScriptCall((*shell, script, "--") if family is _WITH_OPTIONS else (*shell, script))


def is_cmd(program: str) -> bool:
    return program.lower().removesuffix(".exe") == "cmd"


def _is_one_line(script: str) -> bool:
    return "\n" not in script.strip()


def _sh_call(name: str, script: str, shell: Sequence[str]) -> ScriptCall:
    """The word after the script is `$0`, which the shell's own messages begin with."""
    read = ShScript(script.rstrip())
    if read.mentions_arguments:
        return ScriptCall((*shell, "--", script, name), read.most_arguments())
    if _is_one_line(script) and (appended := read.with_arguments_appended()):
        return ScriptCall((*shell, "--", appended, name))
    return ScriptCall((*shell, "--", script, name), "never")


def _powershell_call(script: str, shell: Sequence[str]) -> ScriptCall:
    """PowerShell joins all the words after `-Command` into one script."""
    if re.search(r"(?i)[$@]args\b|^\s*param\s*\(", script):
        # Without the last line, a block would hide that its last command failed.
        return ScriptCall((*shell, f"& {{\n{script}\nif (-not $?) {{ exit 1 }}\n}}"), "powershell")
    can_append = _is_one_line(script) and not re.search(r"(^|\s)#|[;}&]\s*$", script)
    return ScriptCall((*shell, script), "powershell" if can_append else "never")


def powershell_text(word: str) -> str:
    """A word that PowerShell reads as this text. It takes typographic quotes for plain ones."""
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def sh_script_in(command: Sequence[str]) -> str | None:
    """The script of a command line that `script_call` made for `sh` or its like."""
    if "--" not in command[:-1]:
        return None
    at = command.index("--")
    return command[at + 1] if _family_of(command[:at]) is _SH else None


def sh_script_position(command: Sequence[str]) -> int | None:
    """Where the script stands, if `script_call` made this command line and no wrapper is first."""
    if "--" not in command[1:-2] or _family_of(command[:1]) is not _SH:
        return None
    at = command.index("--")
    return at + 1 if re.fullmatch(_SH.written_option, command[at - 1]) else None
