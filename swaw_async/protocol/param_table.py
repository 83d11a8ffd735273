"""Validates the declaration of a parameter."""

import re
import sys
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from swaw_async.protocol.documents import Document, checked_by
from swaw_async.protocol.errors import quoted
from swaw_async.protocol.params import NAME, Param, Scalar, text_of
from swaw_async.protocol.schema_hints import NOT_EMPTY_LIST, AlsoWritten, Keywords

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
_TYPE_OF = {str: "string", bool: "bool", int: "int", float: "float"}


def _name_fault(name: str) -> str | None:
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


def _scalar(value: object) -> object:
    if type(value) not in _TYPE_OF:
        raise ValueError("has the wrong type; write text in quotes, a number, true or false")
    return value


def _position_or_option(value: object) -> object:
    if (type(value) is int and value >= 1) or (isinstance(value, str) and value.startswith("-")):
        return value
    raise ValueError('is not valid; write a position from 1, or an option such as "-o"')


def _table(value: object) -> object:
    """A bare value is the default."""
    if isinstance(value, list):
        raise ValueError("has the wrong type; write a default, or { choices = [...] }")
    return value if isinstance(value, dict) else {"default": value}


def _choices_fault(choices: list[Scalar]) -> str | None:
    return None if choices else "list a value, or remove the key"


_Scalar = Annotated[Scalar, PlainValidator(_scalar)]
_Name = Annotated[
    str,
    checked_by(_name_fault),
    Keywords(pattern=f"^{NAME}$", maxLength=64, unless="^(PATH$|[Ss][Ww][Aa][Ww]_)"),
]
PositionOrOption = Annotated[
    int | str, BeforeValidator(_position_or_option), Keywords(minimum=1, pattern="^-")
]


class ParamTable(Document):
    type: Literal["string", "int", "float", "bool", "path"] | None = None
    choices: Annotated[list[_Scalar], checked_by(_choices_fault), NOT_EMPTY_LIST] = Field(
        default_factory=list
    )
    default: _Scalar | None = None
    help: str | None = None
    env: str | None = None
    arg: PositionOrOption | None = None

    def model_post_init(self, context: Any) -> None:
        param = self.declared()
        for value in self._values():
            try:
                param._replace(choices=()).checked(text_of(value))
                param.checked(text_of(value))
            except ValueError as error:
                raise ValueError(f"is not valid: {quoted(text_of(value))} {error}") from None
            if isinstance(value, float) and param.type in ("string", "path"):
                # TOML reads 3.10 as 3.1.
                raise ValueError(f"is not valid: {value} is a number; put it in quotes")

    def _values(self) -> list[Scalar]:
        return [*self.choices, *([] if self.default is None else [self.default])]

    def declared(self) -> Param:
        """Without a `type`, the default and the choices decide it."""
        types = {_TYPE_OF[type(value)] for value in self._values()}
        if types == {"int", "float"}:
            types = {"float"}
        kind = self.type or (types.pop() if len(types) == 1 else "string")
        return Param(kind, tuple(self.choices), self.default, self.help, self.env, self.arg)


Params = dict[_Name, Annotated[ParamTable, BeforeValidator(_table), AlsoWritten(Scalar)]]
