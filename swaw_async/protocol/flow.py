"""`flow.toml`: when a node runs, and how."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from swaw_async.protocol.documents import Document, checked_by, parse_toml
from swaw_async.protocol.durations import DURATION_PATTERN, MAX_SECONDS, parse_duration
from swaw_async.protocol.each.declaration import declared_each
from swaw_async.protocol.each_table import EachKey, EachTable
from swaw_async.protocol.errors import did_you_mean, nearest, quoted
from swaw_async.protocol.flow_values import CALLABLE_KEYS, Flow, declared_output, listed, stages_of
from swaw_async.protocol.param_table import Params, ParamTable, PositionOrOption
from swaw_async.protocol.schema_hints import NOT_EMPTY_LIST, NOT_EMPTY_TEXT, AlsoWritten, Keywords
from swaw_async.protocol.settings import (
    EMPTY,
    NO_CONTRACT,
    READY_SECONDS,
    Condition,
    Contract,
    Input,
    Output,
    Ready,
    Settings,
    input_variable,
)
from swaw_async.protocol.sizes import parse_size
from swaw_async.protocol.text import decode_text
from swaw_async.protocol.verbs import KINDS, VERBS

FLOW_SCHEMA = "swaw.async.flow/v1"
_PLATFORMS = {"linux": "linux", "darwin": "darwin", "macos": "darwin"}
_PLATFORMS |= {"windows": "windows", "win32": "windows"}
_LIKE_REQUIRES = ("needs", "deps", "depends", "depends-on", "depends_on", "dependencies", "after")
_SYNONYMS = dict.fromkeys(_LIKE_REQUIRES, "requires") | {"dotenv": "env-file"}
_SYNONYMS |= {"prompt": "confirm", "threads": "cpus", "cores": "cpus", "mem": "memory"}
_SYNONYMS |= dict.fromkeys(("matrix", "for", "foreach", "for-each", "for_each"), "each")
_VARIABLE = r"[^=\s\x00]+"
_PARAMETER = r"\$(\w+|\{\w+\})"
_URL = r"https?://[^/\s]|\$"
_SIZE = r"[0-9]{1,15}(\.[0-9]+)? ?[KMGTkmgt]([Ii]?[Bb])?"
_NAME = "[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"


def _unlabelled(value: object) -> object:
    if not isinstance(value, dict):
        return listed(value)
    return [one for ids in value.values() for one in (ids if isinstance(ids, list) else [ids])]


def _platform(name: str) -> str:
    if name not in _PLATFORMS:
        raise ValueError("is no platform; write linux, darwin or windows")
    return _PLATFORMS[name]


def _variable_fault(name: str) -> str | None:
    legal = re.fullmatch(_VARIABLE, name)
    return None if legal else "write a variable's name, without spaces or '='"


def _settable_fault(name: str) -> str | None:
    if name.upper() == "PATH" or name.upper().startswith("SWAW_"):
        return 'PATH and SWAW_* cannot be set; remove it, or for PATH write path = ["DIR"]'
    return _variable_fault(name)


def _kind_fault(kind: str) -> str | None:
    return None if kind in KINDS else did_you_mean(kind, KINDS, f"write one of {', '.join(KINDS)}")


def _steps_fault(steps: list[list[str]]) -> str | None:
    named = Counter(one for stage in steps for one in stage)
    repeated = next((one for one, count in named.items() if count > 1), None)
    if repeated is not None:
        return f"a node runs once in a Run, and {quoted(repeated)} stands twice; remove one"
    return None if all(steps) else "a step is empty; name a node in it"


def _pass_arguments(value: object) -> object:
    if value in ("never", "powershell") or (type(value) is int and value >= 1):
        return value
    raise ValueError('is not valid; write "never", "powershell", or how many at most')


def _cache(value: object) -> object:
    if isinstance(value, bool):
        return {} if value else None
    if not isinstance(value, dict):
        raise ValueError('has the wrong type; write true, false or { env = ["NAME"] }')
    return value


def _output_table(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


def _name_fault(name: str) -> str | None:
    legal = re.fullmatch(_NAME, name)
    return None if legal else "name it with up to 64 letters, digits, - and _"


def _plain_name_fault(name: str) -> str | None:
    legal = name not in ("", ".", "..") and not re.search(r"[/\\*?]", name)
    return None if legal else 'write a name that lies directly in the directory, such as ".cache"'


def _port(value: object) -> object:
    is_number = type(value) is int and 1 <= value <= 65535
    if is_number or (isinstance(value, str) and re.fullmatch(_PARAMETER, value)):
        return value
    raise ValueError('is not valid; write a number from 1 to 65535, or a parameter as "$port"')


def _url_fault(url: str) -> str | None:
    legal = re.match(_URL, url)
    return None if legal else 'write a URL such as "http://localhost:8000/health"'


def _ready(value: object) -> object:
    if not isinstance(value, dict):
        raise ValueError("has the wrong type; write a table, such as { port = 5432 }")
    return value


def _memory(value: object) -> object:
    """A bare number might be meant as bytes, megabytes or gigabytes."""
    if isinstance(value, str) and re.fullmatch(_SIZE, value) and parse_size(value):
        return value
    raise ValueError('is not valid; write a size with its unit, such as "500M" or "8G"')


def _confirm(value: object) -> object:
    if isinstance(value, bool) or (isinstance(value, str) and value.strip() and "\0" not in value):
        return value
    raise ValueError('is not valid; write a question, such as "Deploy to $target?", or true')


def _clashing_inputs(inputs: Mapping[str, object]) -> str | None:
    if len(set(map(input_variable, inputs))) < len(inputs):
        return "two names give the same SWAW_INPUT_ variable; rename one"
    return None


Text = Annotated[str, checked_by(lambda text: "remove the NUL" if "\0" in text else None)]
Texts = Annotated[list[Text], BeforeValidator(listed)]
Variable = Annotated[str, checked_by(_variable_fault), Keywords(pattern=f"^{_VARIABLE}$")]
SettableVariable = Annotated[
    str,
    checked_by(_settable_fault),
    Keywords(pattern=f"^{_VARIABLE}$", unless="^([Pp][Aa][Tt][Hh]$|[Ss][Ww][Aa][Ww]_)"),
]
Variables = Annotated[list[Variable], BeforeValidator(listed)]
Program = Annotated[
    Text, checked_by(lambda name: None if name else "name a program"), NOT_EMPTY_TEXT
]
PlainName = Annotated[Text, checked_by(_plain_name_fault), Keywords(unless=r"^\.{0,2}$|[/\\*?]")]
References = Annotated[list[str], BeforeValidator(listed)]
Steps = Annotated[
    list[Annotated[References, NOT_EMPTY_LIST]], BeforeValidator(listed), checked_by(_steps_fault)
]
Path = Annotated[Text, checked_by(lambda path: None if path else "write a path"), NOT_EMPTY_TEXT]
Paths = Annotated[list[Path], BeforeValidator(listed)]
PassArguments = Annotated[
    Literal["never", "powershell"] | Annotated[int, Field(ge=1)], BeforeValidator(_pass_arguments)
]
Seconds = Annotated[
    float,
    BeforeValidator(parse_duration),
    Keywords(minimum=0, maximum=MAX_SECONDS),
    AlsoWritten(Annotated[str, Keywords(pattern=DURATION_PATTERN)]),
]
Timeout = Annotated[
    Seconds,
    checked_by(lambda time: None if time else "write a time above 0"),
    Keywords(exclusiveMinimum=0),
]
Name = Annotated[str, checked_by(_name_fault), Keywords(pattern=f"^{_NAME}$")]


class WhenTable(Document):
    platform: Annotated[
        list[Annotated[str, AfterValidator(_platform), Keywords(enum=list(_PLATFORMS))]],
        NOT_EMPTY_LIST,
        BeforeValidator(listed),
        checked_by(lambda names: None if names else "name a platform, or remove the key"),
    ] = Field(default_factory=list)
    env: dict[Variable, Text] = Field(default_factory=dict)


class CacheTable(Document):
    env: Variables = Field(default_factory=list)
    tools: Annotated[list[Program], BeforeValidator(listed)] = Field(default_factory=list)


class OutputTable(Document):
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


class InputTable(Document):
    producer: str | None = Field(None, alias="from")
    output: str | None = None
    space: str | None = None
    path: Text | None = None

    def model_post_init(self, context: object) -> None:
        if self.model_fields_set not in ({"producer", "output"}, {"space", "path"}):
            raise ValueError("is not valid; give from and output, or space and path")


class ReadyTable(Document):
    port: (
        Annotated[
            Annotated[int, Field(ge=1, le=65535)]
            | Annotated[str, Keywords(pattern=f"^{_PARAMETER}$")],
            BeforeValidator(_port),
        ]
        | None
    ) = None
    http: Annotated[Text, checked_by(_url_fault), Keywords(pattern=f"^({_URL})")] | None = None
    log: (
        Annotated[Text, checked_by(lambda text: None if text else "write a text"), NOT_EMPTY_TEXT]
        | None
    ) = None
    node: str | None = None
    timeout: Timeout | None = None

    def model_post_init(self, context: object) -> None:
        if len(self.model_fields_set - {"timeout"}) != 1:
            raise ValueError("is not valid; give exactly one of port, http, log and node")

    def declared(self) -> Ready:
        return Ready(self.port, self.http, self.log, self.node, self.timeout or READY_SECONDS)


_ONE_SIGN = Keywords(oneOf=[{"required": [key]} for key in ("port", "http", "log", "node")])
_PATH_OR_COLLECT = Keywords(oneOf=[{"required": ["path"]}, {"required": ["collect"]}])
_OUTPUT_OR_RESOURCE = Keywords(
    minProperties=2,
    maxProperties=2,
    dependencies={"from": ["output"], "output": ["from"], "space": ["path"], "path": ["space"]},
)
Outputs = dict[
    Name, Annotated[OutputTable, _PATH_OR_COLLECT, BeforeValidator(_output_table), AlsoWritten(str)]
]
Inputs = Annotated[
    dict[Name, Annotated[InputTable, _OUTPUT_OR_RESOURCE]], checked_by(_clashing_inputs)
]


class SettingsTable(Document):
    """The keys that are handed down. Only those that a file sets are read, so None is "not set"."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    timeout: Timeout | None = None
    retries: Annotated[int, Field(ge=0, le=1000)] | None = None
    retry_delay: Seconds | None = None
    pools: dict[Text, Annotated[int, Field(ge=1)]] | None = None
    env: dict[SettableVariable, Text] | None = None
    secrets: Variables | None = None
    when: WhenTable | None = None
    local: bool | None = None
    resources: dict[Text, Annotated[float, Field(gt=0, allow_inf_nan=False)]] | None = None
    path: Paths | None = None
    env_file: Paths | None = None
    params: Params | None = None
    locks: Annotated[list[Name], BeforeValidator(listed)] | None = None
    cpus: Annotated[int, Field(ge=1)] | None = None
    memory: Annotated[str, BeforeValidator(_memory), Keywords(pattern=f"^{_SIZE}$")] | None = None
    audit_ignore: Paths | None = None

    @classmethod
    def suggestion(cls, key: str) -> str | None:
        """The next step for an unknown key, if it is much like a known one."""
        known = cls.known_keys()
        match = _SYNONYMS[key] if _SYNONYMS.get(key) in known else nearest(key, known)
        return f"did you mean {match!r}?" if match else None

    @classmethod
    def key_list(cls) -> str:
        return f"the keys are {', '.join(cls.known_keys())}"

    def settings(self) -> Mapping[str, Any]:
        """The fields of Settings that the table sets."""
        names = sorted(self.model_fields_set.intersection(Settings._fields))
        settings = {name: getattr(self, name) for name in names}
        if self.when:
            settings["when"] = Condition(tuple(self.when.platform), self.when.env)
        if self.params:
            settings["params"] = {name: one.declared() for name, one in self.params.items()}
        return settings or EMPTY


class NodeKeys(SettingsTable):
    """The keys that a `flow.toml` and a task share."""

    order: Literal["parent-success", "none"] | None = None
    kind: Annotated[str, checked_by(_kind_fault), Keywords(enum=list(KINDS))] | None = None
    steps: Steps | None = None
    each: EachKey | None = None
    confirm: (
        Annotated[bool | Annotated[Text, Keywords(pattern=r"\S")], BeforeValidator(_confirm)] | None
    ) = None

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
    relationships: (
        Annotated[list[str], BeforeValidator(_unlabelled), AlsoWritten(str | dict[str, References])]
        | None
    ) = None

    status: Texts | None = None
    cleanup: str | None = None
    path_args: list[PositionOrOption] | None = None
    pass_arguments: PassArguments | None = None
    outputs: Outputs | None = None
    inputs: Inputs | None = None
    sources: Texts | None = None
    cache: Annotated[CacheTable | None, BeforeValidator(_cache), AlsoWritten(bool)] = None
    interactive: bool | None = None
    ready: Annotated[ReadyTable, _ONE_SIGN, BeforeValidator(_ready)] | None = None


_TABLES: dict[str, type[Document]] = {"when": WhenTable, "cache": CacheTable, "ready": ReadyTable}
_TABLES |= {"outputs": OutputTable, "inputs": InputTable, "params": ParamTable, "each": EachTable}


def advice_within(holder: type[Document], key: str, table: tuple[str, ...]) -> str:
    """The next step for an unknown key in one of the holder's tables, such as `when`."""
    if key in holder.known_keys():
        return f"move it above the [{table[0]}] table"
    return _TABLES[table[0]].advise(key, ())


class FlowDocument(NodeKeys):
    format: Literal["swaw.async.flow/v1"] = Field(alias="schema")
    defaults: SettingsTable | None = None

    @classmethod
    def advise(cls, key: str, table: tuple[str, ...]) -> str:
        if table == ("defaults",):
            return SettingsTable.suggestion(key) or SettingsTable.key_list()
        if table:
            return advice_within(cls, key, table[1:] if table[0] == "defaults" else table)
        if key in ("module", "version", "executable", "arguments"):
            return "only skill.toml chooses what runs; move it there"
        if key in ("run", "shell", "dir"):
            return "only a task in swaw.toml has it; here, skill.toml chooses what runs"
        return cls.suggestion(key) or f"remove it; {cls.key_list()}"


_KEY_OF = dict(zip(FlowDocument.model_fields, FlowDocument.known_keys(), strict=True))


def parse_flow(raw: bytes) -> Flow:
    found = parse_toml(raw, FlowDocument)
    given = {name: getattr(found, name) for name in sorted(found.model_fields_set)}
    keys = tuple(_KEY_OF[name] for name in given)
    pairs = zip(keys, given.values(), strict=True)
    edges = {key: tuple(dict.fromkeys(value)) for key, value in pairs if key in VERBS}
    contract = NO_CONTRACT if CALLABLE_KEYS.isdisjoint(keys) else _contract(found)
    flow = Flow(raw, keys, found.order, found.kind, edges, found.settings(), contract)
    if found.confirm is not None:
        flow = flow._replace(confirm=found.confirm)
    if found.each:
        as_spelt = tomllib.loads(decode_text(raw), parse_float=str)
        flow = flow._replace(each=declared_each(as_spelt["each"]))
    if found.steps:
        flow = flow._replace(steps=stages_of(found.steps))
    return flow._replace(defaults=found.defaults.settings()) if found.defaults else flow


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
        pass_arguments=found.pass_arguments,
        interactive=found.interactive,
        ready=found.ready.declared() if found.ready else None,
    )
