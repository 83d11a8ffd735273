"""Works out what could stand at the cursor of an unfinished command line."""

import functools
import os

import anyio.to_thread

from swaw_async.cli.completion.grammar import Grammar, grammar_of
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.main import command_summaries
from swaw_async.cli.run.labelled_output import OUTPUT_MODES
from swaw_async.client.options import CommandLine
from swaw_async.home.layout import find_layout
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.names import METHODS

# Each word with its description.
Candidates = dict[str, str]
# Stands for the shell's own completion of file names.
FILES: Candidates = {}

_GLOBAL_OPTIONS = {
    "--home": "the DataHome",
    "--user": "call as this Harness user",
    "--no-host": "run in this process",
}
_GLOBAL_VALUES = {"--home": "DIR", "--user": "USER"}
_NODES = frozenset(("TARGET", "NODE", "TEMPLATE", "ID"))
_PATHS = frozenset(("DIR", "FILE", "PATH", "SRC", "OUT", "SOURCE", "URL", "DIR|URL"))


async def candidates(call: Invocation, words: list[str], current: str) -> Candidates:
    """`words` are the finished ones after `swaw`."""
    line = CommandLine(words)
    if line.names_one_node or "--" in line.after:
        return FILES  # The rest is a module's.
    previous = words[-1] if words else ""
    is_plain = not current.startswith("-") and not previous.startswith("-")
    grammar, given = (Grammar(), []) if is_plain and not line.head else await _grammar(call, line)
    values = grammar.values | _GLOBAL_VALUES
    flag, equals, rest = current.partition("=")
    if previous in values:
        found = await _values(call, line, values[previous], current)
    elif equals and flag in values:
        found = await _values(call, line, values[flag], rest)
        found = found and {f"{flag}={word}": text for word, text in found.items()}
    elif current.startswith("-"):
        found = grammar.options | _GLOBAL_OPTIONS
    elif line.head is None:
        found = {} if "/" in current else command_summaries()
        found |= await _values(call, line, "TARGET", current)
    elif grammar.subcommands:
        found = grammar.subcommands
    else:
        takers = ["", *given]
        place = sum(w[:1] != "-" and t not in values for t, w in zip(takers, given, strict=False))
        kind = grammar.positionals[place] if place < len(grammar.positionals) else ""
        found = await _values(call, line, kind, current)
    if found is FILES:
        return FILES
    return {word: text for word, text in found.items() if word.startswith(current)}


async def _grammar(call: Invocation, line: CommandLine) -> tuple[Grammar, list[str]]:
    """What the command takes, and the words that it has been given so far."""
    if line.head is None:
        grammar = await grammar_of(call, "--help", "core/node")
        grammar.options["--version"] = "print the version"
        return grammar, []
    if line.names_a_target:
        method = line.head.removesuffix("/").rpartition("/.")[2]
        if method not in METHODS:
            return Grammar(), []
        return await grammar_of(call, f"core/node/.{method}", "--help"), line.after
    grammar = await grammar_of(call, line.head, "--help")
    if grammar.subcommands and line.after:
        name, *given = line.after
        is_known = name in grammar.subcommands
        return await grammar_of(call, line.head, name, "--help") if is_known else Grammar(), given
    return grammar, line.after


def _takes_existing_spaces(line: CommandLine) -> bool:
    return line.head == "space" and not {"create", "mount"}.intersection(line.after[:1])


async def _values(call: Invocation, line: CommandLine, kind: str, text: str) -> Candidates:
    if kind.startswith("{"):
        return dict.fromkeys(kind.strip("{}").split(","), "")
    if kind == "MODE":
        return dict.fromkeys(OUTPUT_MODES, "")
    if kind in _PATHS and (line.head, kind) != ("space", "PATH"):  # That one lies in a space.
        return FILES
    # The ids of atoms and of users are no node ids.
    is_node = kind in _NODES and (kind != "ID" or line.head not in ("atoms", "user"))
    is_space = kind == "SPACE" or (kind == "NAME" and _takes_existing_spaces(line))
    if not is_node and not is_space and kind != "RUN":
        return {}
    from swaw_async.cli.completion.names import node_names, run_names, space_names

    home = line.home
    if home and home.startswith("~/") and "HOME" in call.caller.environment:
        home = os.path.join(call.caller.environment["HOME"], home[2:])
    nodes = functools.partial(node_names, as_target=kind == "TARGET")
    names = nodes if is_node else space_names if is_space else run_names
    try:
        return await anyio.to_thread.run_sync(
            lambda: names(find_layout(call.caller, home, line.user), text)
        )
    except Refusal:
        return {}
