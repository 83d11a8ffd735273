"""Works out what could stand at the cursor of an unfinished command line."""

import os

from anyio import to_thread

from swaw_async import open_home
from swaw_async.cli import grammar
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.parsing import summaries
from swaw_async.cli.syntax import Argument, Syntax
from swaw_async.client.options import CommandLine

# Each word with its description.
Candidates = dict[str, str]
# Stands for the shell's own completion of file names.
FILES: Candidates = {}

_TARGET = Argument("target", completes="target")
_TASK = Argument("task", completes="word")
_NAME = Argument("name", completes="name")
_PARAM = Argument("param", completes="param")
_NOTHING = Syntax("")


async def candidates(call: Invocation, words: list[str], current: str) -> Candidates:
    """What could complete the word `current`, after these finished words."""
    line = CommandLine(words)
    if line.names_one_node or "--" in line.after:
        return FILES  # The rest is a module's.
    syntax, given = _syntax_of(line)
    declared = [grammar.HELP, *syntax.arguments, *grammar.GLOBAL_OPTIONS]
    if line.head is None:
        declared.append(grammar.VERSION)
    options = {name: one for one in declared if one.is_option for name in one.names}
    with_value = {name: one for name, one in options.items() if one.takes_a_value}
    option, equals, value = current.partition("=")
    if words and words[-1] in with_value:
        found = await _values(call, line, with_value[words[-1]], current)
    elif equals and option in with_value:
        found = await _values(call, line, with_value[option], value)
        if found is not FILES:
            found = {f"{option}={word}": text for word, text in found.items()}
    elif current.startswith("-"):
        found = {name: one.help or "" for name, one in options.items()}
    elif line.head is None:
        found = await _values(call, line, _TASK, current) | summaries(grammar.LISTED_COMMANDS)
        found |= await _values(call, line, _TARGET, current)
    elif line.runs_names:
        found = await _values(call, line, _PARAM, current)
        if not equals:
            found = found | await _values(call, line, _NAME, current)
    elif syntax.subcommands:
        found = summaries(syntax.subcommands)
    else:
        pairs = zip(["", *given], given, strict=False)
        filled = sum(not word.startswith("-") and last not in with_value for last, word in pairs)
        unfilled = [one for one in syntax.arguments if not one.is_option][filled:]
        found = await _values(call, line, unfilled[0], current) if unfilled else {}
    if found is FILES:
        return FILES
    return {word: text for word, text in found.items() if word.startswith(current)}


def _syntax_of(line: CommandLine) -> tuple[Syntax, list[str]]:
    """What the line's command or method takes, and the words that it has been given so far."""
    if line.head is None:
        return grammar.ONE_NODE, []
    if line.names_a_target:
        method = line.head.removesuffix("/").rpartition("/.")[2]
        return grammar.METHODS.get(method, _NOTHING), line.after
    syntax = grammar.COMMANDS.get("run" if line.runs_names else line.head, _NOTHING)
    if syntax.subcommands and line.after:
        return syntax.subcommands.get(line.after[0], _NOTHING), line.after[1:]
    return syntax, line.after


async def _values(call: Invocation, line: CommandLine, argument: Argument, text: str) -> Candidates:
    if (kind := argument.completes) == "file":
        return FILES
    if kind is None:
        return dict.fromkeys(argument.settings.get("choices", ()), "")
    from swaw_async.api.names import find_names

    home = line.home
    if home and home.startswith("~/") and "HOME" in call.caller.environment:
        home = os.path.join(call.caller.environment["HOME"], home[2:])
    if kind == "param":
        return await to_thread.run_sync(_assignments, call, home, line, text)
    methods = summaries(grammar.METHODS)
    return await to_thread.run_sync(find_names, call.caller, home, line.user, kind, text, methods)


def _assignments(call: Invocation, home: str | None, line: CommandLine, text: str) -> Candidates:
    """The parameters of the nodes that the line names, or the values of the one being typed."""
    from swaw_async.api.tasks import declared_params

    names = [(line.head or "").partition("/.")[0]]
    if line.runs_names:
        names = [*([] if line.head == "run" else names), *line.after]
    layout = open_home(home, user=line.user, caller=call.caller).layout
    params = declared_params(layout, names)
    name, equals, _ = text.partition("=")
    if not equals:
        return {f"{one}=": param.help or "" for one, param in params.items()}
    if name not in params:
        return {}
    if params[name].type == "path" and not params[name].choices:
        return FILES
    return {f"{name}={value}": "" for value in params[name].offered}
