"""Finds the value of each parameter of a node, or says why it has none."""

import os
from collections.abc import Collection, Container, Iterable, Mapping
from typing import NamedTuple

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.params.env_files import EnvFiles
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.caller import as_system_reads, variables_named
from swaw_async.protocol.errors import Problem, did_you_mean, quoted
from swaw_async.protocol.params import Param, text_of
from swaw_async.protocol.settings import Settings
from swaw_async.protocol.wording import some_of

# A shorter secret, such as `1`, stands in many a value by chance.
_SHORTEST_CONTAINED_SECRET = 8
_RECORDED = ", as recorded,"
_UNDECLARED = Param()


class _Source(NamedTuple):
    """A value as it was given, by whom, and where a relative path starts."""

    text: str
    origin: str
    directory: str


class ParamValues:
    def __init__(self, maps: SkillMaps, request: PlanRequest) -> None:
        self._maps, self._request = maps, request
        self._environment = request.caller.environment
        self.env_files = EnvFiles(maps.layout.project, self._environment, maps.problems)
        self._declared: set[str] = set()
        self._secret_names: set[str] = set()
        self._secret_values: set[str] = set()
        # Many nodes share one declaration, and a fault is reported for the first.
        self._reported: set[tuple[str, str]] = set()

    def variables_of(self, node: Node, settings: Settings) -> Mapping[str, str]:
        """What a node's `when` sees: the caller's variables, its `env-file` and its parameters."""
        return self.variables_with(settings, self.of(node, settings, will_run=False))

    def variables_with(self, settings: Settings, values: Mapping[str, str]) -> Mapping[str, str]:
        files = self.env_files.read(settings.env_file)
        return as_system_reads({**files, **self._environment, **values})

    def note_participants(self, participants: Iterable[Settings], *, has_items: bool) -> None:
        """Notes the Run's parameters and its secrets. This comes before any value is taken."""
        distinct = {id(settings): settings for settings in participants}.values()
        self._declared = {name for settings in distinct for name in settings.params}
        self._secret_names = {name for settings in distinct for name in settings.secrets}
        if (self._declared or has_items) and self._secret_names:
            files = (self.env_files.read(settings.env_file) for settings in distinct)
            for variables in (self._environment, *files):
                names = variables_named(self._secret_names, variables)
                self._secret_values.update(variables[one] for one in names if variables[one])

    def check_names(self, of_items: Collection[str] = ()) -> None:
        """Reports values that would reach no parameter, and pick no instance."""
        declared = self._declared.union(of_items)
        for name in self._request.params.keys() - declared:
            known = f"they have {some_of(sorted(declared), 20)}" if declared else "they have none"
            step = did_you_mean(name, declared, f"{known}, and arguments go after --")
            message = f"no node of this Run has the parameter {quoted(name)}; {step}"
            self._maps.problems.append(Problem("unknown-param", message))
        for word in self._request.arguments:
            name, equals, _ = word.partition("=")
            if equals and name in declared and name not in self._request.params:
                self._maps.problems.append(self._misplaced(name))

    def _misplaced(self, name: str) -> Problem:
        """A target's words have always been its module's, so there this only warns."""
        cause = f"{name}=... is an argument here, and does not set the parameter {name}"
        if self._request.names:
            return Problem("usage", f"{cause}; put it before --, or on both sides if it is both")
        step = f"for that, put --param {name}=... before the target, or in a program use params"
        return Problem("usage", f"{cause}; {step}", severity="warning")

    def of(
        self, node: Node, settings: Settings, *, will_run: bool, of_items: Container[str] = ()
    ) -> dict[str, str]:
        """The values that a node has. If it will run, each that is missing or wrong is reported.

        The names in `of_items` may be without a value, as an item can still give one.
        """
        values = {}
        for name, param in settings.params.items():
            source = self._source(node, settings, name)
            if fault := self._secret_fault(name, param, source):
                code = "secret-param"
            elif source is None and name in of_items:
                continue
            elif source is None:
                code, fault = "missing-param", _how_to_give(name, param)
            else:
                try:
                    values[name] = self._value(param, source)
                    continue
                except ValueError as error:
                    code, fault = "invalid-param", f"= {quoted(source.text)}{source.origin} {error}"
            if will_run and (name, fault) not in self._reported:
                self._reported.add((name, fault))
                message = f"the parameter {name} of {node.id} {fault}"
                self._maps.problems.append(node.problem(code, message, "params", name))
        return values

    def with_item(
        self, settings: Settings, given: Mapping[str, str], item: Mapping[str, str]
    ) -> dict[str, str]:
        """An instance's values. A ValueError says what is wrong with one of them."""
        values = dict(given)
        for name, text in item.items():
            param = settings.params.get(name, _UNDECLARED)
            source = _Source(text, "", self._maps.layout.project)
            if self._secret_names and (fault := self._secret_fault(name, param, source)):
                raise ValueError(f"{name} {fault}")
            if param is _UNDECLARED:
                values[name] = text
            elif text or name not in given:  # An empty cell leaves the default.
                try:
                    values[name] = self._value(param, source)
                except ValueError as error:
                    raise ValueError(f"{name} = {quoted(text)} {error}") from None
        return values

    def require_all(self, settings: Settings, values: Container[str]) -> None:
        for name, param in settings.params.items():
            if name not in values:
                raise ValueError(f"{name} is in no item, and {_how_to_give(name, param)}")

    @property
    def has_secrets(self) -> bool:
        return bool(self._secret_values)

    def holds_a_secret(self, text: str) -> bool:
        return any(
            len(secret) >= _SHORTEST_CONTAINED_SECRET and secret in text
            for secret in self._secret_values
        )

    def _source(self, node: Node, settings: Settings, name: str) -> _Source | None:
        param, directory = settings.params[name], self._request.caller.directory
        if (recorded := self._request.recorded_params.get(node.id, {}).get(name)) is not None:
            return _Source(recorded, _RECORDED, self._maps.layout.project)
        if name in self._request.params:
            return _Source(self._request.params[name], "", directory)
        if param.env and (text := self._environment.get(param.env)):
            return _Source(text, f", from {param.env},", directory)
        if param.env and (text := self.env_files.read(settings.env_file).get(param.env)):
            return _Source(text, f", from {param.env} in env-file,", self._maps.layout.project)
        if param.default is not None:
            return _Source(text_of(param.default), "", self._maps.layout.project)
        return None

    def _value(self, param: Param, source: _Source) -> str:
        if param.type != "path":
            return param.checked(source.text)
        # A recorded path starts at the project, so it may no longer be spelt as its choice is.
        path = source.text if source.origin == _RECORDED else param.checked(source.text)
        caller = self._request.caller
        return (
            caller.absolute(os.path.join(source.directory, caller.with_home(path))) if path else ""
        )

    def _secret_fault(self, name: str, param: Param, source: _Source | None) -> str | None:
        step = "since values are on record; let the module read the secret's own variable"
        if variables_named(self._secret_names, filter(None, (name, param.env))):
            return f"is named in secrets, and a secret cannot be a parameter, {step}"
        if source is not None and self.holds_a_secret(source.text):
            return f"holds the value of a secret, which it may not, {step}"
        return None


def _how_to_give(name: str, param: Param) -> str:
    value = "|".join(param.offered[:20]) or "VALUE"
    meaning = f" ({param.help})" if param.help else ""
    variable = f", or set {param.env}" if param.env else ""
    forms = f"{name}={value} after the task's name, or --param {name}=..."
    return f"has no value{meaning}; give {forms}{variable}"
