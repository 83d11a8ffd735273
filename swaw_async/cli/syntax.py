"""The types in which `grammar` declares the command line."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from swaw_async.cli.values import whole_number

# What the shell offers for a value that has no fixed choices.
Completes = Literal["file", "node", "target", "name", "word", "param", "run", "space"]


class Argument:
    """An option, or a positional word. `names` and `settings` are those of argparse.

    Options that share an `exclusive` name cannot be given together.
    """

    def __init__(
        self,
        names: str,
        help: str | None = None,
        metavar: str | None = None,
        completes: Completes | None = None,
        *,
        exclusive: str | None = None,
        **settings: Any,
    ) -> None:
        self.names = names.split()
        self.help = help
        self.completes = completes
        self.exclusive = exclusive
        self.settings = {**settings, "metavar": metavar} if metavar else settings

    @property
    def is_option(self) -> bool:
        return self.names[0].startswith("-")

    @property
    def takes_a_value(self) -> bool:
        """Whether the next word must be its value."""
        is_optional = self.settings.get("nargs") == "?"
        return not is_optional and self.settings.get("action") not in ("store_true", "store_false")


def flag(names: str, help: str, **settings: Any) -> Argument:
    """An option without a value."""
    return Argument(names, help, **{"action": "store_true", **settings})


def number(names: str, help: str, least: int, default: int | None = None) -> Argument:
    return Argument(names, help, "N", type=whole_number(least), default=default)


def choice(name: str, choices: Collection[str], help: str = "") -> Argument:
    """An option with fixed choices, of which the first is its default."""
    default = next(iter(choices))
    text = f"{help} (default: {default})" if help else f"default: {default}"
    return Argument(name, text, choices=choices, default=default)


def repeatable(name: str, help: str, metavar: str) -> Argument:
    """An option that names a node, and may be given several times."""
    return Argument(name, help, metavar, "node", action="append", default=[])


@dataclass(frozen=True, eq=False)
class Syntax:
    """What one command, subcommand or method takes. One with subcommands takes nothing else."""

    # The line in the list of commands. `--help` prints it too, unless there is a description.
    summary: str
    arguments: Sequence[Argument] = ()
    subcommands: dict[str, "Syntax"] = field(default_factory=dict)
    description: str | None = None
    usage: str | None = None
    epilog: str | None = None
    # The words after `--` are not parsed, and reach the command as `options.passed`.
    passes_words: bool = False
    # Options may stand among the positional words. The later words join `options.passed`.
    mixes_words: bool = False
    # Likewise, but the later words join `options.names`.
    mixes_names: bool = False
    # Sees the words before they are parsed, and so before a usage error can repeat one.
    check_words: Callable[[list[str]], None] | None = None


def command(summary: str, *arguments: Argument, **fields: Any) -> Syntax:
    return Syntax(summary, arguments, **fields)
