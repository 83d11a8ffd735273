"""`flow.toml`: when a node runs, and how."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from swaw_async.protocol.documents import Document, checked_by, parse_toml
from swaw_async.protocol.durations import parse_duration
from swaw_async.protocol.errors import did_you_mean, nearest
from swaw_async.protocol.flow_values import CALLABLE_KEYS, Flow, declared_output, listed
from swaw_async.protocol.settings import (
    EMPTY,
    NO_CONTRACT,
    Condition,
    Contract,
    Input,
    Output,
    Settings,
    input_variable,
)
from swaw_async.protocol.verbs import KINDS, VERBS

FLOW_SCHEMA = "swaw.async.flow/v1"
_PLATFORMS = {"linux": "linux", "darwin": "darwin", "macos": "darwin"}
_PLATFORMS |= {"windows": "windows", "win32": "windows"}
_LIKE_REQUIRES = ("needs", "deps", "depends", "depends-on", "depends_on", "dependencies", "after")


def _unlabelled(value: object) -> object:
    if not isinstance(value, dict):
        return listed(value)
    return [one for ids in value.values() for one in (ids if isinstance(ids, list) else [ids])]


def _platform(name: str) -> str:
    if name not in _PLATFORMS:
        raise ValueError("is no platform; write linux, darwin or windows")
    return _PLATFORMS[name]


def _variable_fault(name: str) -> str | None:
    legal = re.fullmatch(r"[^=\s\x00]+", name)
    return None if legal else "write a variable's name, without spaces or '='"


def _settable_fault(name: str) -> str | None:
    if name.upper() == "PATH" or name.upper().startswith("SWAW_"):
        return "only skill.toml chooses what runs, so PATH and SWAW_* cannot be set; remove it"
    return _variable_fault(name)


def _kind_fault(kind: str) -> str | None:
    return None if kind in KINDS else did_you_mean(kind, KINDS, f"write one of {', '.join(KINDS)}")


def _path_arg(value: object) -> object:
    if (type(value) is int and value >= 1) or (isinstance(value, str) and value.startswith("-")):
        return value
    raise ValueError('is not valid; write a position from 1, or an option such as "-o"')


def _cache(value: object) -> object:
    if isinstance(value, bool):
        return {} if value else None
    if not isinstance(value, dict):
        raise ValueError('has the wrong type; write true, false or { env = ["NAME"] }')
    return value


def _output_table(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


def _name_fault(name: str) -> str | None:
    legal = re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", name)
    return None if legal else "name it with up to 64 letters, digits, - and _"


def _plain_name_fault(name: str) -> str | None:
    legal = name not in ("", ".", "..") and not re.search(r"[/\\*?]", name)
    return None if legal else 'write a name that lies directly in the directory, such as ".cache"'


def _clashing_inputs(inputs: Mapping[str, object]) -> str | None:
    if len(set(map(input_variable, inputs))) < len(inputs):
        return "two names give the same SWAW_INPUT_ variable; rename one"
    return None


Text = Annotated[str, checked_by(lambda text: "remove the NUL" if "\0" in text else None)]
Texts = Annotated[list[Text], BeforeValidator(listed)]
Variable = Annotated[str, checked_by(_variable_fault)]
Variables = Annotated[list[Variable], BeforeValidator(listed)]
Program = Annotated[Text, checked_by(lambda name: None if name else "name a program")]
PlainName = Annotated[Text, checked_by(_plain_name_fault)]
References = Annotated[list[str], BeforeValidator(listed)]
Seconds = Annotated[float, BeforeValidator(parse_duration)]
Timeout = Annotated[Seconds, checked_by(lambda time: None if time else "write a time above 0")]
Name = Annotated[str, checked_by(_name_fault)]


class _WhenTable(Document):
    platform: Annotated[
        list[Annotated[str, AfterValidator(_platform)]],
        BeforeValidator(listed),
        checked_by(lambda names: None if names else "name a platform, or remove the key"),
    ] = Field(default_factory=list)
    env: dict[Variable, Text] = Field(default_factory=dict)


class _CacheTable(Document):
    env: Variables = Field(default_factory=list)
    tools: Annotated[list[Program], BeforeValidator(listed)] = Field(default_factory=list)


class _OutputTable(Document):
    path: Text | None = None
    collect: Text | None = None
    export: Text | None = None
    exclude: Annotated[list[PlainName], BeforeValidator(listed)] = Field(default_factory=list)

    def model_post_init(self, context: object) -> None:
        if (self.path is None) == (self.collect is None):
            raise ValueError("is not valid; give either path or collect")
        if self.exclude and self.collect is None:
            raise ValueError("is not valid; exclude goes with collect")

    def declared(self, name: str) -> Output:
        return declared_output(name, self.path, self.collect, self.export, self.exclude)


class _InputTable(Document):
    producer: str | None = Field(None, alias="from")
    output: str | None = None
    space: str | None = None
    path: Text | None = None

    def model_post_init(self, context: object) -> None:
        if self.model_fields_set not in ({"producer", "output"}, {"space", "path"}):
            raise ValueError("is not valid; give from and output, or space and path")


_TABLES: dict[str, type[Document]] = {"when": _WhenTable, "cache": _CacheTable}
_TABLES |= {"outputs": _OutputTable, "inputs": _InputTable}


class FlowDocument(Document):
    """The keys of `flow.toml`. Only those that a file sets are read, so None means "not set"."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    format: Literal["swaw.async.flow/v1"] = Field(alias="schema")
    order: Literal["parent-success", "none"] | None = None
    kind: Annotated[str, checked_by(_kind_fault)] | None = None

    requires: References | None = None
    enhances: References | None = None
    validates_with: References | None = None
    supplies_to: References | None = None
    includes: References | None = None
    extends: References | None = None
    conflicts: References | None = None
    contradicts: References | None = None
    specializes: References | None = None
    derived_from: References | None = None
    compatible: References | None = None
    related: References | None = None
    see_also: References | None = None
    relationships: Annotated[list[str], BeforeValidator(_unlabelled)] | None = None

    timeout: Timeout | None = None
    retries: Annotated[int, Field(ge=0, le=1000)] | None = None
    retry_delay: Seconds | None = None
    pools: dict[Text, Annotated[int, Field(ge=1)]] | None = None
    env: dict[Annotated[str, checked_by(_settable_fault)], Text] | None = None
    secrets: Variables | None = None
    when: _WhenTable | None = None
    local: bool | None = None
    resources: dict[Text, Annotated[float, Field(gt=0, allow_inf_nan=False)]] | None = None

    status: Texts | None = None
    cleanup: str | None = None
    path_args: list[Annotated[int | str, BeforeValidator(_path_arg)]] | None = None
    outputs: dict[Name, Annotated[_OutputTable, BeforeValidator(_output_table)]] | None = None
    inputs: Annotated[dict[Name, _InputTable], checked_by(_clashing_inputs)] | None = None
    sources: Texts | None = None
    cache: Annotated[_CacheTable | None, BeforeValidator(_cache)] = None

    @classmethod
    def advise(cls, key: str, table: tuple[str, ...]) -> str:
        if table:
            if key in cls.known_keys():
                return f"move it above the [{table[0]}] table"
            return _TABLES[table[0]].advise(key, ())
        if key in ("module", "version", "executable", "arguments"):
            return "only skill.toml chooses what runs; move it there"
        match = "requires" if key in _LIKE_REQUIRES else nearest(key, cls.known_keys(), cutoff=0)
        return f"the nearest key is {match!r}. The verbs are {', '.join(VERBS)}"


_KEY_OF = dict(zip(FlowDocument.model_fields, FlowDocument.known_keys(), strict=True))


def parse_flow(raw: bytes) -> Flow:
    found = parse_toml(raw, FlowDocument)
    given = {name: getattr(found, name) for name in sorted(found.model_fields_set)}
    keys = tuple(_KEY_OF[name] for name in given)
    pairs = zip(keys, given.values(), strict=True)
    edges = {key: tuple(dict.fromkeys(value)) for key, value in pairs if key in VERBS}
    settings = {name: value for name, value in given.items() if name in Settings._fields}
    if found.when:
        settings["when"] = Condition(tuple(found.when.platform), found.when.env)
    contract = NO_CONTRACT if CALLABLE_KEYS.isdisjoint(keys) else _contract(found)
    return Flow(raw, keys, found.order, found.kind, edges, settings or EMPTY, contract)


def _contract(found: FlowDocument) -> Contract:
    return Contract(
        status=None if found.status is None else tuple(found.status),
        cleanup=found.cleanup,
        path_args=tuple(found.path_args or ()),
        outputs={name: output.declared(name) for name, output in (found.outputs or {}).items()},
        inputs={name: Input(**dict(source)) for name, source in (found.inputs or {}).items()},
        sources=tuple(found.sources or ()),
        cache=tuple(found.cache.env) if found.cache else None,
        tools=tuple(found.cache.tools) if found.cache else (),
    )
