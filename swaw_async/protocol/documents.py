"""From the bytes of a TOML or JSON file to a validated model, or to problems with a place."""

import json
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from swaw_async.protocol.errors import Problem, Refusal, did_you_mean, quoted, refuse
from swaw_async.protocol.text import INVALID, decode_text, line_of_key, without_repeats
from swaw_async.protocol.toml_lines import KeyLines, KeyPath
from swaw_async.protocol.toml_text import load_toml

_TYPE_NAMES = {
    "string_type": "text in quotes",
    "list_type": 'a list, such as ["a", "b"]',
    "dict_type": "a table, such as { name = ... }",
    "model_type": "a table, such as { name = ... }",
    "int_type": "a whole number without quotes",
    "float_type": "a number without quotes",
    "bool_type": "true or false",
}


class Document(BaseModel):
    """A table with known keys. Validators raise ValueError with the cause and the next step."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def advise(cls, key: str, table: tuple[str, ...]) -> str:
        """The next step for an unknown key in `table` (empty at the top)."""
        known = cls.known_keys()
        return did_you_mean(key, known, f"remove it; the keys are {', '.join(known)}")


Model = TypeVar("Model", bound=Document)
# Finds the line of a key or a list item.
Locator = Callable[[KeyPath], int | None]


def checked_by(fault: Callable[[Any], str | None]) -> AfterValidator:
    """A validator from a function that says what is wrong with a value, if anything is."""

    def check(value: Any) -> Any:
        if found := fault(value):
            raise ValueError(f"is not valid: {found}")
        return value

    return AfterValidator(check)


def parse_toml(raw: bytes, model: type[Model]) -> Model:
    text = decode_text(raw)
    return validate(load_toml(text), model, lambda: KeyLines(text).line_of)


def parse_json(raw: bytes, model: type[Model]) -> Model:
    text = decode_text(raw)
    try:
        data = json.loads(text, object_pairs_hook=without_repeats)
    except (RecursionError, ValueError) as error:
        line = getattr(error, "lineno", None)
        raise refuse(INVALID, f"not valid JSON: {error}", line=line) from None
    return validate(data, model, lambda: lambda path: line_of_key(text, _keys_in(path)))


def validate(data: object, model: type[Model], make_locator: Callable[[], Locator]) -> Model:
    """`make_locator` is called only if there is a problem, since it reads the text again."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = error.errors(include_url=False)[:50]
    # The unknown key usually explains the missing one, so it comes first.
    found.sort(key=lambda detail: detail["type"] != "extra_forbidden")
    locator = make_locator()
    raise Refusal(*(_describe(detail, model, locator) for detail in found))


def _keys_in(path: KeyPath) -> tuple[str, ...]:
    return tuple(part for part in path if isinstance(part, str) and part != "[key]")


def _describe(detail: ErrorDetails, model: type[Document], locator: Locator) -> Problem:
    keys = _keys_in(detail["loc"])
    name = ".".join(key[:80] for key in keys) or "the document"
    name += "".join(f" (item {part + 1})" for part in detail["loc"] if isinstance(part, int))
    kind, value = detail["type"], detail["input"]
    shown = f" = {quoted(value)}" if isinstance(value, str) else ""
    if kind == "extra_forbidden":
        message = f"unknown key {quoted(name)}; {model.advise(keys[-1], keys[:-1])}"
    elif kind == "missing" and keys == ("schema",):
        (schema,) = get_args(model.model_fields["format"].annotation)
        message = f'the key {name!r} is missing; begin with schema = "{schema}"'
    elif kind == "missing":
        message = f"the key {name!r} is missing; add it"
    elif kind == "value_error":
        message = f"{name}{shown} {detail['ctx']['error']}"
    elif kind == "literal_error":
        message = f"{name}{shown} is not valid; write {detail['ctx']['expected']}"
    elif kind in _TYPE_NAMES:
        message = f"{name}{shown} has the wrong type; write {_TYPE_NAMES[kind]}"
    else:
        message = f"{name}{shown} is not valid: {detail['msg'].lower()}"
    return Problem(INVALID, message, line=None if kind == "missing" else locator(detail["loc"]))
