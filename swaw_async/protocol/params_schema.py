"""Parameters as a JSON Schema of the object that gives their values."""

from collections.abc import Container, Mapping
from typing import Any

from swaw_async.protocol.params import Param, Scalar, text_of

_JSON_TYPES = {"int": "integer", "float": "number", "bool": "boolean"}


def params_schema(params: Mapping[str, Param], from_items: Container[str] = ()) -> dict[str, Any]:
    """A name in `from_items` may get its value from an `each`, and so is not required."""
    required = [
        name
        for name, param in params.items()
        if param.default is None and param.env is None and name not in from_items
    ]
    properties = {name: _property(param) for name, param in params.items()}
    return {"type": "object", "properties": properties, "required": required}


def _property(param: Param) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _JSON_TYPES.get(param.type, "string")}
    if param.choices:
        schema["enum"] = [_typed(param, choice) for choice in param.choices]
    if param.default is not None:
        schema["default"] = _typed(param, param.default)
    remarks = []
    if param.type == "path":
        remarks.append("A path. A relative one starts at the caller's directory.")
    if param.env:
        remarks.append(f"If it is not given, the variable {param.env} gives it.")
    if description := "\n".join(filter(None, [param.help, *remarks])):
        schema["description"] = description
    return schema


def _typed(param: Param, value: Scalar) -> Scalar:
    """A declared value may be written in another type, as the default "5" of an int."""
    text = param._replace(choices=()).checked(text_of(value))
    if param.type == "bool":
        return text == "true"
    if param.type == "int":
        return int(text)
    return float(text) if param.type == "float" else text
