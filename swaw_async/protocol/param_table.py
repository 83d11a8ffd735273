"""Validates the declaration of a parameter."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from swaw_async.protocol.documents import Document, checked_by
from swaw_async.protocol.errors import quoted
from swaw_async.protocol.params import NAME, Param, Scalar, name_fault, text_of
from swaw_async.protocol.schema_hints import NOT_EMPTY_LIST, AlsoWritten, Keywords

_TYPE_OF = {str: "string", bool: "bool", int: "int", float: "float"}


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


ScalarValue = Annotated[Scalar, PlainValidator(_scalar)]
ParamName = Annotated[
    str,
    checked_by(name_fault),
    Keywords(pattern=f"^{NAME}$", maxLength=64, unless="^(PATH$|[Ss][Ww][Aa][Ww]_)"),
]
PositionOrOption = Annotated[
    int | str, BeforeValidator(_position_or_option), Keywords(minimum=1, pattern="^-")
]


class ParamTable(Document):
    type: Literal["string", "int", "float", "bool", "path"] | None = None
    choices: Annotated[list[ScalarValue], checked_by(_choices_fault), NOT_EMPTY_LIST] = Field(
        default_factory=list
    )
    default: ScalarValue | None = None
    help: str | None = None
    env: str | None = None
    arg: PositionOrOption | None = None

    def model_post_init(self, context: Any) -> None:
        param = self.declared()
        unrestricted, offered = param._replace(choices=()), set(param.offered)
        for value in self._values():
            try:
                if unrestricted.checked(text_of(value)) not in offered:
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


Params = dict[ParamName, Annotated[ParamTable, BeforeValidator(_table), AlsoWritten(Scalar)]]
