"""What `flow.toml` says about running a node, as the planner and the supervisor use it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from swaw_async.protocol.caller import variables_named
from swaw_async.protocol.params import Param

EMPTY: Mapping[str, Any] = MappingProxyType({})
MASK = "***"
# It names the file that lists all of a node's inputs.
INPUT_LIST = "SWAW_INPUTS"
READY_SECONDS = 60.0


class Condition(NamedTuple):
    platforms: tuple[str, ...] = ()
    env: Mapping[str, str] = EMPTY

    def allows(self, platform: str) -> bool:
        return not self.platforms or platform in self.platforms

    def unmet(self, platform: str, environment: Mapping[str, str]) -> str | None:
        """The part that does not hold. It never quotes the caller's values."""
        if not self.allows(platform):
            return f"the platform is {' or '.join(self.platforms)}"
        for name, value in self.env.items():
            if environment.get(name, "") != value:
                return f"{name} is {value!r}"
        return None


class Settings(NamedTuple):
    """The settings that categories and `extends` hand down."""

    timeout: float | None = None
    retries: int = 0
    retry_delay: float = 1.0
    pools: Mapping[str, int] = EMPTY
    env: Mapping[str, str] = EMPTY
    secrets: tuple[str, ...] = ()
    when: Condition | None = None
    local: bool = False
    resources: Mapping[str, float] = EMPTY
    path: tuple[str, ...] = ()
    env_file: tuple[str, ...] = ()
    params: Mapping[str, Param] = EMPTY
    locks: tuple[str, ...] = ()
    cpus: int = 1
    # A size with its unit, as it is written.
    memory: str | None = None
    audit_ignore: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The values that differ from the defaults."""
        shown: dict[str, Any] = {
            name.replace("_", "-"): as_written(value)
            for name, value, default in zip(self._fields, self, DEFAULTS, strict=True)
            if value != default
        }
        if self.when:
            shown["when"] = {"platform": list(self.when.platforms), "env": dict(self.when.env)}
        for name in variables_named(self.secrets, self.env):
            shown["env"][name] = MASK
        return shown


DEFAULTS = Settings()


def as_written(value: object) -> object:
    """A setting's value in the types of JSON and TOML."""
    if isinstance(value, Param):
        return value.to_json()
    if isinstance(value, Condition):
        parts = {"platform": list(value.platforms), "env": dict(value.env)}
        return {key: part for key, part in parts.items() if part}
    if isinstance(value, Mapping):
        return {name: as_written(one) for name, one in value.items()}
    return list(value) if isinstance(value, tuple) else value


def overlay(base: Mapping[str, Any], layer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Fields of Settings, where `layer` wins. Tables merge by name, and most lists add up."""
    if not layer:
        return base
    merged = {**base, **layer}
    for name in ("pools", "env", "resources", "params"):
        if name in layer:
            merged[name] = MappingProxyType({**base.get(name, EMPTY), **layer[name]})
    for name in ("secrets", "locks", "audit_ignore"):
        if name in layer:
            merged[name] = tuple(dict.fromkeys((*base.get(name, ()), *layer[name])))
    if "path" in layer:
        merged["path"] = tuple(dict.fromkeys((*layer["path"], *base.get("path", ()))))
    if "env_file" in layer:
        merged["env_file"] = tuple(layer["env_file"])
    return merged


class Output(NamedTuple):
    """What a node makes. `path` is in its directory; `collect` is where it is copied from.

    `exclude` names what lies directly in a collected directory, but is no part of the output.
    """

    path: str
    collect: str | None = None
    export: str | None = None
    exclude: tuple[str, ...] = ()


class Input(NamedTuple):
    """Another node's output (`producer`, `output`) or a Resource (`space`, `path`)."""

    producer: str | None = None
    output: str | None = None
    space: str | None = None
    path: str | None = None


class Ready(NamedTuple):
    """The sign that a service is ready. Exactly one of the first four is set."""

    port: int | str | None = None
    http: str | None = None
    log: str | None = None
    node: str | None = None
    timeout: float = READY_SECONDS

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


class Contract(NamedTuple):
    """The settings that belong to one callable and are never handed down."""

    status: tuple[str, ...] | None = None
    cleanup: str | None = None
    path_args: tuple[int | str, ...] = ()
    outputs: Mapping[str, Output] = EMPTY
    inputs: Mapping[str, Input] = EMPTY
    sources: tuple[str, ...] = ()
    # The variables that the cache key covers; None when the cache is off.
    cache: tuple[str, ...] | None = None
    # The programs on PATH that it covers.
    tools: tuple[str, ...] = ()
    # `never`, how many at most, or `powershell` for a line that PowerShell reads as a script.
    pass_arguments: str | int | None = None
    # None leaves it to the call: the one callable that `swaw run` names is interactive.
    interactive: bool | None = None
    # It makes the node a service.
    ready: Ready | None = None

    def to_json(self) -> dict[str, Any]:
        shown: dict[str, Any] = {}
        if self.status is not None:
            shown["status"] = list(self.status)
        if self.cache is not None:
            shown["cache"] = {"env": list(self.cache)}
        if self.tools:
            shown["cache"]["tools"] = list(self.tools)
        if self.interactive is not None:
            shown["interactive"] = self.interactive
        if self.ready is not None:
            shown["ready"] = self.ready.to_json()
        optional = {
            "cleanup": self.cleanup,
            "path-args": list(self.path_args),
            "pass-arguments": self.pass_arguments,
            "outputs": {name: _given(output) for name, output in self.outputs.items()},
            "inputs": {name: _given(source) for name, source in self.inputs.items()},
            "sources": list(self.sources),
        }
        return shown | {key: value for key, value in optional.items() if value}


NO_CONTRACT = Contract()


def _given(entry: Input | Output) -> dict[str, Any]:
    names = ("from" if name == "producer" else name for name in entry._fields)
    given = {
        name: value for name, value in zip(names, entry, strict=True) if value not in (None, ())
    }
    return {name: list(one) if isinstance(one, tuple) else one for name, one in given.items()}


def input_variable(name: str) -> str:
    return "SWAW_INPUT_" + name.upper().replace("-", "_")
