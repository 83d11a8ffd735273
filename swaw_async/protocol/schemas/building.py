"""Derives a draft-07 JSON Schema from the model that validates a file.

It has a file's keys, types and spellings. What depends on several values, or on other nodes, is
left to `swaw check`. Nothing is a `$ref`, beside which draft-07 ignores a description.
"""

from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from swaw_async.protocol.documents import Document
from swaw_async.protocol.flow import FlowDocument
from swaw_async.protocol.flow_values import FLOW_FILE, listed
from swaw_async.protocol.schema_hints import AlsoWritten, Keywords
from swaw_async.protocol.schemas.descriptions import description_of
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.protocol.skill_document import SkillDocument
from swaw_async.protocol.tasks.document import TasksDocument

Schema = dict[str, Any]

DOCUMENTS: dict[str, type[Document]] = {
    "swaw.toml": TasksDocument,
    FLOW_FILE: FlowDocument,
    SKILL_FILE: SkillDocument,
}
_DRAFT = "http://json-schema.org/draft-07/schema#"
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
# Any other keyword holds only for values of one type.
_FOR_EVERY_TYPE = frozenset(("enum", "not", "anyOf", "oneOf"))


def schema_of_file(name: str) -> Schema:
    return {"$schema": _DRAFT, "title": name, **_of_table(DOCUMENTS[name])}


def _of_table(model: type[Document]) -> Schema:
    fields = dict(zip(model.known_keys(), model.model_fields.values(), strict=True))
    properties = {key: _of_key(model, key, field) for key, field in fields.items()}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    required = [key for key, field in fields.items() if field.is_required()]
    return {**schema, "required": required} if required else schema


def _of_key(model: type[Document], key: str, field: FieldInfo) -> Schema:
    schema = _with_metadata(_of_type(field.annotation), field.metadata)
    return {"description": description_of(model, key), **schema}


def _of_type(annotation: Any) -> Schema:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _with_metadata(_of_type(parts[0]), parts[1:])
    if origin in (Union, UnionType):
        # TOML has no null: None only stands for a key that is left out.
        return _either(_of_type(part) for part in parts if part is not NoneType)
    if origin is Literal:
        return {"type": "string", "enum": list(parts)}
    if origin is list:
        return {"type": "array", "items": _of_type(parts[0])}
    if origin is dict:
        names = {"propertyNames": _of_type(parts[0])} if parts[0] is not str else {}
        return {"type": "object", **names, "additionalProperties": _of_type(parts[1])}
    if issubclass(annotation, Document):
        return _of_table(annotation)
    return {"type": _TYPE_NAMES[annotation]}


def _with_metadata(schema: Schema, metadata: Iterable[Any]) -> Schema:
    for item in metadata:
        if isinstance(item, FieldInfo):
            schema = _with_metadata(schema, item.metadata)
        elif isinstance(item, Keywords):
            schema = schema | item.keywords
        elif isinstance(item, AlsoWritten):
            schema = _either([_of_type(item.annotation), schema])
        elif isinstance(item, BeforeValidator) and item.func is listed:
            schema = _either([_text_form(schema["items"]), schema])
        else:
            bounds = {word: getattr(item, name, None) for name, word in _BOUNDS.items()}
            schema = schema | {word: one for word, one in bounds.items() if one is not None}
    return schema


def _text_form(item: Schema) -> Schema:
    """A list's item as one text. An item that may be a list itself, as a step may, is not here."""
    kept = {word: one for word, one in item.items() if word not in ("items", "minItems")}
    return kept | {"type": "string"}


def _either(schemas: Iterable[Schema]) -> Schema:
    """One schema with several types, where that means the same as `anyOf`.

    An editor then marks the key that is wrong, and not the whole task around it.
    """
    forms = list(schemas)
    if len(forms) == 1:
        return forms[0]
    words = [word for form in forms for word in form if word != "type"]
    if _FOR_EVERY_TYPE.intersection(words):
        return {"anyOf": forms}
    types = [name for form in forms for name in listed(form["type"])]
    if len(set(types)) < len(types) or len(set(words)) < len(words):
        return {"anyOf": forms}
    return {word: one for form in forms for word, one in form.items()} | {"type": types}
