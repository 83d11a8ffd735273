"""What lies outside the one declaration of the command line agrees with it."""

import importlib
import subprocess
import sys

import pytest

from swaw_async.cli import grammar
from swaw_async.cli.completion.scripts import SCRIPTS
from swaw_async.client.calling import HOSTED_COMMANDS
from swaw_async.client.options import COMMANDS, TAKE_A_VALUE, CommandLine
from swaw_async.planner.views import FORMATS
from swaw_async.reports.formats import REPORTS


def choices(syntax, name):
    (argument,) = (one for one in syntax.arguments if name in one.names)
    return set(argument.settings["choices"])


def test_the_thin_client_knows_which_options_of_a_target_take_a_value():
    declared = {
        name
        for syntax in (grammar.ONE_NODE, *grammar.METHODS.values())
        for argument in syntax.arguments
        if argument.is_option and argument.takes_a_value
        for name in argument.names
    }
    assert set(TAKE_A_VALUE) == declared


def test_the_thin_client_knows_each_command():
    assert set(COMMANDS) == {*grammar.COMMANDS, "help"}


@pytest.mark.parametrize("option", grammar.GLOBAL_OPTIONS, ids=lambda option: option.names[0])
def test_the_thin_client_takes_out_each_global_option(option):
    words = [option.names[0], "x"] if option.takes_a_value else option.names
    line = CommandLine([*words, "runs", "list", *words])
    assert (line.before, line.head, line.after) == ([], "runs", ["list"])


def test_the_thin_client_sends_only_declared_commands_to_the_host():
    assert set(HOSTED_COMMANDS) <= set(grammar.COMMANDS) - set(grammar.SERVER_PACKAGES)


@pytest.mark.parametrize("name", grammar.COMMANDS)
def test_each_command_has_its_function_and_each_function_its_command(name):
    package = grammar.SERVER_PACKAGES.get(name)
    module = importlib.import_module(
        f"swaw_async.{package}.command" if package else f"swaw_async.cli.commands.{name}"
    )
    functions = {
        key
        for key, value in vars(module).items()
        if key.partition("_")[0] == "run" and value.__module__ == module.__name__
    }
    assert functions == ({f"run_{sub}" for sub in grammar.COMMANDS[name].subcommands} or {"run"})


def test_declared_choices_are_those_that_exist():
    assert choices(grammar.METHODS["plan"], "--format") == set(FORMATS)
    assert choices(grammar.COMMANDS["runs"].subcommands["show"], "--format") == set(REPORTS)
    assert choices(grammar.COMMANDS["completion"], "shell") == set(SCRIPTS)


def every_syntax():
    for method, syntax in grammar.METHODS.items():
        yield [f"core/x/.{method}"], syntax
    for name, syntax in grammar.COMMANDS.items():
        if name not in grammar.SERVER_PACKAGES and not syntax.subcommands:
            yield [name], syntax
        elif name not in grammar.SERVER_PACKAGES:
            yield from (([name, sub], one) for sub, one in syntax.subcommands.items())


def test_help_and_completion_show_every_declared_option(project):
    for words, syntax in every_syntax():
        shown = project.call(*words, "--help").out.replace(",", " ").split()
        offered = project.call("complete", "--current=-", "--", *words).out.split()
        for argument in syntax.arguments:
            if argument.is_option:
                assert set(argument.names) <= set(shown) & set(offered), words


@pytest.mark.parametrize(
    ("words", "is_json"),
    [
        (["core/nowhere/.plan", "--format", "json"], True),
        (["core/nowhere/.plan", "--format=json"], True),
        (["--format", "json", "core/nowhere/.plan"], True),
        (["runs", "show", "--format", "json"], True),
        (["core/nowhere/.plan", "--format", "jsonl"], False),
        (["core/nowhere/.tree", "--", "--format", "json"], False),
        (["core/nowhere", "--format", "json"], False),
        (["runs", "show", "a --format json"], False),
    ],
)
def test_a_refusal_is_json_only_if_swaw_itself_was_asked_for_json(project, words, is_json):
    result = project.call(*words)
    assert result.code == 1
    assert "error" in result.json if is_json else result.out == ""


def test_a_wrong_format_of_an_atom_graph_lists_the_formats_in_the_released_order(project):
    message = project.call("atoms", "graph", ".", "--format", "png").err.replace("'", "")
    assert "choose from text, dot, mermaid, svg, json" in message


def test_parsing_and_help_do_not_import_the_engine():
    code = "import sys, swaw_async.launch; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "swaw_async.cli.grammar" in imported
    assert not {"pydantic", "networkx", "swaw_async.api.datahome"}.intersection(imported)
