"""Puts the values of parameters in the place of `$name`, where they stay text."""

import os
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import replace

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.sources.patterns import as_literal, is_exclusion
from swaw_async.planner.params.values import ParamValues
from swaw_async.protocol.errors import Refusal, nearest, quoted
from swaw_async.protocol.flow_values import declared_output
from swaw_async.protocol.names import relative_path_fault
from swaw_async.protocol.params import (
    MENTION,
    MOST_FILLED,
    Param,
    filled,
    names_in,
    too_much_filled,
)
from swaw_async.protocol.settings import NO_CONTRACT, Input, Output, Ready, Settings
from swaw_async.protocol.skill import ExecCall
from swaw_async.system.files import is_spelt_inside


def _parts_of(path: str) -> list[str]:
    return re.split(r"[/\\]", path)


class Substitution:
    """One node's values. A value that cannot stand where it is named joins the maps' problems."""

    def __init__(
        self, maps: SkillMaps, node: Node, params: Mapping[str, Param], values: Mapping[str, str]
    ) -> None:
        self._maps, self._node, self._params, self._values = maps, node, params, values
        self.has_failed = False
        self._growth = 0

    def _filled(self, template: str, value_of: Callable[[str], str | None]) -> str:
        text = filled(template, value_of)
        self._growth += len(text) - len(template)
        if self._growth > MOST_FILLED:
            raise Refusal(self._node.problem("too-large", too_much_filled(self._node.id)))
        return text

    def settings(self, settings: Settings) -> Settings:
        env = {name: self._filled(text, self._values.get) for name, text in settings.env.items()}
        return settings._replace(env=env) if env else settings

    def node(self) -> Node:
        """The node as if its files had the values written in."""
        node, skill, contract = self._node, self._node.skill, self._node.flow.contract
        if skill is not None and skill.reads_project:
            call = ExecCall.parse(skill.arguments)
            call = call._replace(directory=self._directory(call.directory or "."))
            skill = skill._replace(arguments=call.arguments)
        if contract is not NO_CONTRACT:
            outputs = {name: self._output(name, one) for name, one in contract.outputs.items()}
            sources = tuple(map(self._source, contract.sources))
            inputs = {name: self._input(name, one) for name, one in contract.inputs.items()}
            ready = self._ready(contract.ready) if contract.ready else None
            contract = contract._replace(
                outputs=outputs, inputs=inputs, sources=sources, ready=ready
            )
        return replace(node, skill=skill, flow=node.flow._replace(contract=contract))

    def _ready(self, ready: Ready) -> Ready:
        port, http, log = (
            self._filled(text, self._values.get) if isinstance(text, str) else None
            for text in (ready.port, ready.http, ready.log)
        )
        return ready._replace(port=ready.port if port is None else port, http=http, log=log)

    def _directory(self, template: str) -> str:
        """A path that the caller names may be anywhere. Any other value stays within its place."""
        first = MENTION.match(template)
        name = (first[1] or first[2]) if first else ""
        if first and self._is_path(name):
            rest = template[first.end() :]
            start = self._in_project(name) or self._values[name]
            return start + self._path(rest, "dir", may_be_empty=True)
        return self._path(template, "dir", may_be_empty=True) or "."

    def _output(self, name: str, output: Output) -> Output:
        path, collect, export = (
            None if template is None else self._path(template, "outputs", name)
            for template in (None if output.collect else output.path, output.collect, output.export)
        )
        return declared_output(name, path, collect, export, output.exclude)

    def _input(self, name: str, source: Input) -> Input:
        if source.path is None:
            return source
        return source._replace(path=self._path(source.path, "inputs", name))

    def _is_path(self, name: str) -> bool:
        return name in self._values and name in self._params and self._params[name].type == "path"

    def _source(self, template: str) -> str:
        if not self._is_sound(template, ("sources",), may_be_empty=False):
            return template

        def literal(name: str) -> str | None:
            value = self._as_path(name)
            return None if value is None else as_literal(value)

        pattern = self._filled(template, literal)
        return f"./{pattern}" if is_exclusion(pattern) and not is_exclusion(template) else pattern

    def _path(self, template: str, *keys: str, may_be_empty: bool = False) -> str:
        is_sound = self._is_sound(template, keys, may_be_empty)
        return self._filled(template, self._as_path) if is_sound else template

    def _as_path(self, name: str) -> str | None:
        """A path in the project is relative, as declared paths are."""
        return (self._in_project(name) if self._is_path(name) else None) or self._values.get(name)

    def _in_project(self, name: str) -> str | None:
        value, project = self._values[name], self._maps.layout.project
        # The directory is resolved for `..`, and for a project that is reached through a link.
        resolved = os.path.join(os.path.realpath(os.path.dirname(value)), os.path.basename(value))
        for path, root in (
            (value, project),
            (os.path.normpath(resolved), os.path.realpath(project)),
        ):
            if value and is_spelt_inside(root, path) and ".." not in _parts_of(path):
                return os.path.relpath(path, root).replace(os.sep, "/")
        return None

    def _is_sound(self, template: str, keys: tuple[str, ...], may_be_empty: bool) -> bool:
        """Whether the values leave a path beneath the place that its own text gives it."""
        named = [name for name in names_in(template) if name in self._values]
        for part in template.split("/") if named else ():
            text = filled(part, self._as_path)
            if text == part:
                continue
            is_nothing = all(one in ("", ".") for one in _parts_of(text))
            if relative_path_fault(text):
                fault = "would leave its place; give a relative path without '..', in the project"
                if undeclared := [name for name in named if name not in self._params]:
                    declared = f'params.{undeclared[0]} = {{ type = "path" }}'
                    fault += f", or to read it from elsewhere, declare {declared} instead"
            elif is_nothing and not may_be_empty and not (text and keys == ("sources",)):
                fault = "would stand for the whole directory above; give a name"
            else:
                continue
            given = ", ".join(f"{name} = {quoted(self._values[name])}" for name in named)
            message = f"with {given}, {keys[0]} {quoted(template)} {fault}"
            self._maps.problems.append(
                self._node.problem("invalid-param", message, *keys, value=template)
            )
            self.has_failed = True
            return False
        return True


def warn_of_other_names(
    maps: SkillMaps, node: Node, settings: Settings, values: ParamValues, of_items: Container[str]
) -> None:
    """Warns where a `$name` looks meant to be replaced, but is no parameter."""
    templates: list[tuple[tuple[str, ...], str]]
    templates = [(("env", name), text) for name, text in settings.env.items()]
    templates += [(("path",), text) for text in settings.path]
    templates += [(("env-file",), text) for text in settings.env_file]
    for keys, template in templates:
        for name in names_in(template):
            match = nearest(name, settings.params, cutoff=0.8)
            if keys == ("path",):
                step = "write the directory out, with ~/ for your home"
            elif keys == ("env-file",):
                step = "name the file itself, or read it in the script"
            elif name in settings.params or name in of_items:
                continue
            elif match:
                step = f"did you mean ${match}?"
            elif (
                name.startswith("SWAW_")
                or name in settings.env
                or name in values.variables_of(node, settings)
            ):
                step = f'set it in the script, or declare params.{name} = {{ env = "{name}" }}'
            else:
                continue
            message = f"${name} in {'.'.join(keys)} stays as it is written; {step}"
            problem = node.problem("unreplaced-name", message, *keys)
            maps.problems.append(replace(problem, nodes=(), severity="warning"))
