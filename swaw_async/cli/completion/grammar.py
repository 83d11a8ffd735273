"""What a command takes, read from its own `--help`, so that completion cannot fall behind."""

import importlib
import re
from dataclasses import dataclass, field, replace

from swaw_async.cli.console import Console, Interrupts, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.main import run_command_line
from swaw_async.client.options import CommandLine

# These lie above this package, so they are reached by name, and only ever asked for their help.
_SERVER_PACKAGES = {"host": "host", "mcp": "mcp", "ui": "web"}
_ENTRY = re.compile(r"^  (\S.*?)(?:  +(.*)|\n {5,}(.*))?$", re.MULTILINE)


@dataclass(slots=True)
class Grammar:
    """Values are named as in the help: `NODE`, `RUN`, or choices as `{text,json}`."""

    subcommands: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)
    positionals: list[str] = field(default_factory=list)


class _Transcript:
    def __init__(self) -> None:
        self.text = ""

    def write(self, stream: int, data: bytes, *, is_text: bool) -> None:
        self.text += data.decode(errors="replace")

    async def drain(self) -> None:
        """Nothing waits to be written."""


async def grammar_of(call: Invocation, *words: str) -> Grammar:
    """`words` must ask for help, and hold no argument that the user typed."""
    transcript = _Transcript()
    console = Console(transcript, Terminal())
    probe = replace(call, line=CommandLine(list(words)), console=console, interrupts=Interrupts())
    code = await run_command_line(probe, _server_help if words[0] in _SERVER_PACKAGES else None)
    return Grammar() if code else _parse(transcript.text)


async def _server_help(call: Invocation) -> int:
    package = _SERVER_PACKAGES[call.line.head or ""]
    try:
        module = importlib.import_module(f"swaw_async.{package}.command")
    except ImportError:  # Its extra is not installed.
        return 1
    code: int = await module.main(call)
    return code


def _parse(text: str) -> Grammar:
    grammar = Grammar()
    has_subcommands = text.partition("\n")[0].endswith("COMMAND [--help]")
    for section in text.split("\n\n")[1:]:
        for head, beside, below in _ENTRY.findall(section):
            if has_subcommands:
                grammar.subcommands[head] = beside
            elif section.startswith("positional arguments:"):
                grammar.positionals.append(head)
            elif head.startswith("-"):
                value = head.rpartition(", ")[2].partition(" ")[2]
                for flag in (form.partition(" ")[0] for form in head.split(", ")):
                    grammar.options[flag] = beside or below
                    if value:
                        grammar.values[flag] = value
    return grammar
