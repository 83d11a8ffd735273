"""Gets `DYLD_*` variables to the program that `exec` or a task runs.

macOS takes them from the environment of its own programs, and `/bin/sh` is one. So they travel
under other names, and each shell that swaw starts sets them again.
"""

from collections.abc import Iterable, Mapping, Sequence

from swaw_async.protocol.skill import ExecCall
from swaw_async.protocol.tasks.shells import sh_script_position

_CARRIER = "SWAW_KEPT_"


def loader_variables(names: Iterable[str]) -> list[str]:
    dropped = [name for name in names if name.startswith("DYLD_")]
    return [name for name in dropped if name.isidentifier() and name.isascii()]


def carried_through_shells(
    prefix: Sequence[str], arguments: Sequence[str], environment: Mapping[str, str]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The argv and environment for `exec`. `prefix` is its script, after its shell if any."""
    names = loader_variables(environment)
    restore = "export " + " ".join(f'{name}="${_CARRIER}{name}"' for name in names)
    restore_for_good = f"{restore}; unset " + " ".join(_CARRIER + name for name in names)
    directory, command = ExecCall.parse(tuple(arguments))
    if (at := sh_script_position(command)) is None:
        restore = restore_for_good
    else:
        # This shares the script's first line, so that the shell's line numbers stay right.
        command = (*command[:at], f"{restore_for_good}; {command[at]}", *command[at + 1 :])
        arguments = ExecCall(directory, command).arguments
    *shell, script = prefix
    argv = (*(shell or ["/bin/sh"]), "-c", f'{restore}; . "$0"', script, *arguments)
    renamed = {
        _CARRIER + name if name in names else name: environment[name] for name in environment
    }
    return argv, renamed
