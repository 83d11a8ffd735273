"""What was meant by a word that is neither a command nor a target."""

import contextlib

from swaw_async.api.browse import list_directory
from swaw_async.api.names import likeness, nearest_target
from swaw_async.api.tasks import task_names
from swaw_async.cli.grammar import LISTED_COMMANDS
from swaw_async.cli.invocation import Invocation
from swaw_async.client.locate import TASK_FILE
from swaw_async.protocol.errors import Refusal, nearest, quoted, refuse
from swaw_async.protocol.names import CORE, METHODS

_RUNS_SUBCOMMANDS = ("logs", "resume", "cancel", "replay", "prune")
# What to say of words that other tools have as commands.
_OTHER_TOOLS_COMMANDS = {
    "search": "did you mean 'find'?",
    "version": "did you mean --version?",
    **dict.fromkeys(("list", "ls"), f"`swaw {CORE}/.help` lists the nodes"),
    **dict.fromkeys(("status", "history"), "did you mean `swaw runs list`?"),
    **{name: f"did you mean `swaw runs {name}`?" for name in _RUNS_SUBCOMMANDS},
    **{
        word: f"a method follows its node, as in `swaw {CORE}/NODE/.{name}`"
        for name in METHODS
        for word in (name, f".{name}")
    },
}


def unknown_word(call: Invocation, word: str) -> Refusal:
    """The refusal of a word, with the most likely next step. It reads the maps, so it blocks."""
    lead = f"{quoted(word)} is no command, and no target either, as it has no '/'"
    name = word[:200].lower()
    with contextlib.suppress(Refusal, OSError):
        if (tasks := task_names(call.open_home().layout)) is not None:
            step = _among_tasks(name, tasks)
            return refuse(
                "usage", f"{quoted(word)} is no command, and no task of {TASK_FILE}; {step}"
            )
    is_map, target, target_likeness = name == CORE, None, 0.0
    with contextlib.suppress(Refusal, OSError):
        layout = call.open_home().layout
        is_map = is_map or name in list_directory(layout, None)[0]
        if not is_map:
            target, target_likeness = nearest_target(layout, name)
    if is_map:
        return refuse("invalid-target", f"{lead}; `swaw {name}/.help` lists the nodes")
    command = nearest(name, LISTED_COMMANDS)
    if name in _OTHER_TOOLS_COMMANDS and target_likeness < 1:
        step = _OTHER_TOOLS_COMMANDS[name]
    elif target and target_likeness > (likeness(name, command) if command else 0.6):
        step = f"did you mean {target}?"
    elif command:
        step = f"did you mean {command!r}?"
    else:
        step = "see `swaw --help`, or look for a node with `swaw find WORDS`"
    return refuse("usage", f"{lead}; {step}")


def _among_tasks(name: str, tasks: list[str]) -> str:
    match = nearest(name.replace(":", "/"), (*tasks, *LISTED_COMMANDS))
    if match and name not in _OTHER_TOOLS_COMMANDS:
        return f"did you mean `swaw {'run ' if '/' in match else ''}{match}`?"
    if name in _OTHER_TOOLS_COMMANDS and name not in ("list", "ls"):
        return _OTHER_TOOLS_COMMANDS[name]
    return "`swaw` lists the tasks, and `swaw --help` the commands"
