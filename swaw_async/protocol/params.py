"""A node's parameters: what is declared of one, and the text that its module gets for a value."""

import math
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from swaw_async.protocol.errors import nearest, quoted, refuse
from swaw_async.protocol.wording import some_of

Scalar = str | bool | int | float
NAME = "[A-Za-z_][A-Za-z0-9_]*"
MENTION = re.compile(rf"\$({NAME})|\$\{{({NAME})\}}")
LONGEST_VALUE = 64 * 1024
MOST_FILLED = 4 * 2**20
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), "true")
_TRUTH |= dict.fromkeys(("false", "no", "off", "0"), "false")
_WHOLE_NUMBER = re.compile("[+-]?[0-9]{1,100}")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# `usage` is a variable of the built-in `exec`, whose bytes cannot change.
_SET_BY_THE_SHELL = (
    "_",
    "IFS",
    "LINENO",
    "OLDPWD",
    "OPTIND",
    "PPID",
    "PWD",
    "RANDOM",
    "SECONDS",
    "usage",
)


def name_fault(name: str) -> str | None:
    """Why no parameter can have this name."""
    if not re.fullmatch(NAME, name) or len(name) > 64:
        plain = name.replace("-", "_")
        step = f"write {plain}" if plain != name else "use up to 64 letters, digits and _"
        return f"a parameter is also a variable, and a shell could not read this one; {step}"
    as_read = name.upper() if sys.platform == "win32" else name
    if as_read == "PATH" or name.upper().startswith("SWAW_"):
        return "a parameter is also a variable, and PATH and SWAW_* cannot be set; rename it"
    if name in _SET_BY_THE_SHELL:
        return "a parameter is also a variable, and a shell would overwrite this one; rename it"
    return None


def names_in(template: str) -> list[str]:
    return [plain or braced for plain, braced in MENTION.findall(template)]


def filled(template: str, value_of: Callable[[str], str | None]) -> str:
    """A value is never searched for names itself. A name without a value stays as it is."""
    size = 0

    def one(found: re.Match[str]) -> str:
        nonlocal size
        value = value_of(found[1] or found[2])
        if (size := size + len(value or "")) > MOST_FILLED:
            raise refuse("too-large", too_much_filled(quoted(template)))
        return found[0] if value is None else value

    return MENTION.sub(one, template)


def too_much_filled(place: str) -> str:
    cause = f"the values of the names in {place} come to over {MOST_FILLED // 2**20} MiB"
    return f"{cause}; pass so much text in a file"


def text_of(value: Scalar) -> str:
    """A value as a shell would write it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


class Param(NamedTuple):
    """`env` names a variable to take the value from. `arg` is an option, or a position from 1."""

    type: str = "string"
    choices: tuple[Scalar, ...] = ()
    default: Scalar | None = None
    help: str | None = None
    env: str | None = None
    arg: int | str | None = None

    def to_json(self) -> dict[str, Any]:
        """The declaration, as `flow.toml` would have it."""
        table = {key: value for key, value in self._asdict().items() if value not in (None, ())}
        return {**table, "choices": list(self.choices)} if self.choices else table

    @property
    def offered(self) -> list[str]:
        """The values to offer a user, if there are only so many."""
        if self.type == "bool" and not self.choices:
            return ["true", "false"]
        return [text_of(choice) for choice in self.choices]

    def checked(self, text: str) -> str:
        """The text that the module gets. A ValueError has the cause and the next step."""
        if "\0" in text:
            raise ValueError("holds a NUL, which no program can receive; remove it")
        if len(text) > LONGEST_VALUE:
            raise ValueError(f"is longer than {LONGEST_VALUE:,} characters; pass a file's path")
        value = self._of_its_type(text)
        if not self.choices:
            return value
        for choice in self.offered:
            if choice == value or (self.type == "float" and float(choice) == float(value)):
                return value  # TOML reads the choice 3.10 as 3.1, so the caller's spelling stays.
        match = nearest(text, self.offered)
        step = f"did you mean {quoted(match)}?" if match else "give one of those"
        raise ValueError(f"is not among its choices ({some_of(self.offered, 20)}); {step}")

    def _of_its_type(self, text: str) -> str:
        if self.type == "bool":
            if text.lower() not in _TRUTH:
                raise ValueError("is no bool; give true or false")
            return _TRUTH[text.lower()]
        if self.type == "int":
            if not _WHOLE_NUMBER.fullmatch(text):
                raise ValueError("is no int; give a whole number, such as 42")
            return str(int(text))  # A shell would read 010 as octal.
        if self.type == "float" and not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
            raise ValueError("is no float; give a number, such as 0.5")
        return text
