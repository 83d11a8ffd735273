"""One call of the command line, with everything that a command may use."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from swaw_async.cli.console import Console, Interrupts
from swaw_async.client.options import CommandLine
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.durations import parse_duration
from swaw_async.protocol.errors import did_you_mean, quoted, refuse

if TYPE_CHECKING:
    from swaw_async.api.datahome import DataHome


class HelpShown(Exception):
    """`--help` was given. The text is the exception's argument."""


class Parser(argparse.ArgumentParser):
    """An argparse parser that raises where argparse would print and exit."""

    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        options |= {"allow_abbrev": False, "formatter_class": _Formatter}
        super().__init__(prog, description=description, **options)

    def error(self, message: str) -> NoReturn:
        raise refuse("usage", f"{message}; see `{self.prog} --help`")

    def print_help(self, file: object = None) -> NoReturn:
        raise HelpShown(self.format_help().rstrip())

    def read(self, words: Sequence[str]) -> argparse.Namespace:
        options, unknown = self.parse_known_args(words)
        if unknown:
            flags = [flag for action in self._actions for flag in action.option_strings]
            step = did_you_mean(unknown[0], flags, f"see `{self.prog} --help`")
            raise refuse("usage", f"`{self.prog}` does not take {quoted(unknown[0])}; {step}")
        return options

    def flag(self, name: str, meaning: str) -> None:
        self.add_argument(name, action="store_true", help=meaning)


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str, **_: Any) -> None:
        super().__init__(prog, width=100, max_help_position=30)


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= least):
            raise argparse.ArgumentTypeError(f"{quoted(text)} is no whole number from {least}")
        return int(text)

    return parse


def duration(text: str) -> float:
    try:
        return parse_duration(text, longest=100 * 366 * 86400)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{quoted(text)} {error}") from None


def split_at_dashes(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words before and after the first `--`."""
    cut = words.index("--") if "--" in words else len(words)
    return list(words[:cut]), list(words[cut + 1 :])


@dataclass(slots=True)
class Invocation:
    line: CommandLine
    caller: Caller
    console: Console
    interrupts: Interrupts = field(default_factory=Interrupts)
    # Set by a host that can keep a Run going alone. Calling it lets the client go with exit 0.
    detach: Callable[[], None] | None = None

    @property
    def words(self) -> list[str]:
        """A command's or a method's words, with the options that stood before it moved behind."""
        own, passed = split_at_dashes(self.line.after)
        return [*own, *self.line.before, *(["--", *passed] if "--" in self.line.after else [])]

    def open_home(self) -> "DataHome":
        from swaw_async.api.datahome import open_home

        return open_home(self.line.home, user=self.line.user, caller=self.caller)

    def subcommand(self, command: str, summaries: dict[str, str]) -> tuple[str, Parser, list[str]]:
        """Which subcommand was chosen, an empty parser for it, and its words."""
        name, *rest = self.words or ["--help"]
        if name in ("-h", "--help"):
            width = max(map(len, summaries))
            table = "\n".join(f"  {one:{width}}  {text}" for one, text in summaries.items())
            raise HelpShown(f"usage: swaw {command} COMMAND [--help]\n\n{table}")
        if name not in summaries:
            step = did_you_mean(name, summaries, f"use one of {', '.join(summaries)}")
            raise refuse("usage", f"`swaw {command}` has no command {quoted(name)}; {step}")
        return name, Parser(f"swaw {command} {name}", summaries[name]), rest
