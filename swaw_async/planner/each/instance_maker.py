"""Makes the instances of one callable. Most are made from the first, which is much quicker."""

import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import replace

from swaw_async.planner.callables import Callables
from swaw_async.planner.plan import Item, PlanNode
from swaw_async.protocol.each.ids import as_seen_from
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.protocol.flow_values import declared_output
from swaw_async.protocol.params import names_in
from swaw_async.protocol.settings import Contract, Output
from swaw_async.protocol.skill import ExecCall

# Beyond this, more instances would only repeat the same problems.
_MOST_PROBLEMS = 20
# Such a value is the same in a path and in a pattern, and cannot lead out of its place.
_is_plain = re.compile(r"\w[\w.+-]*(?:/\w[\w.+-]*)*").fullmatch
# These stand around a name where its value is to come. Unicode keeps them for such uses.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"


def _with_references_placed(node: PlanNode) -> PlanNode:
    """An instance whose references lead to the same instance, wherever they stay within it."""
    contract = node.contract

    def placed(target: str) -> str:
        return as_seen_from(node.id, target)

    inputs = {
        name: source._replace(producer=source.producer and placed(source.producer))
        for name, source in contract.inputs.items()
    }
    ready = contract.ready and contract.ready._replace(
        node=contract.ready.node and placed(contract.ready.node)
    )
    cleanup = contract.cleanup and placed(contract.cleanup)
    return node._replace(
        contract=contract._replace(inputs=inputs, cleanup=cleanup, ready=ready),
        gathers={name: tuple(map(placed, ids)) for name, ids in node.gathers.items()},
        suppliers=tuple(map(placed, node.suppliers)),
    )


def _as_format(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}").replace(_OPEN, "{").replace(_CLOSE, "}")


def _has_only_plain_differences(template: PlanNode, names: Collection[str]) -> bool:
    """Whether items with these names change nothing but `env`, `sources` and output paths."""
    contract, settings = template.contract, template.settings
    others = [one.path or "" for one in contract.inputs.values()]
    if template.exec_directory is not None:
        others.append(ExecCall.parse(template.fixed).directory or "")
    outputs = contract.outputs.values()
    return not (
        contract.ready
        or (settings.when and settings.when.env)
        or any(name in settings.params for name in names)
        or any(name in names for text in others for name in names_in(text))
        or any(one.export or (template.children and not one.collect) for one in outputs)
    )


def _said_of(node_id: str, problem: Problem) -> Problem:
    """Warnings stay as they are, so that those of many instances come to one."""
    if problem.severity != "error":
        return problem
    return replace(problem, message=f"for {node_id}, {problem.message}", nodes=(node_id,))


class _Likeness:
    """Makes an instance like a first one, which has been completed and checked in full."""

    def __init__(self, callables: Callables, template: PlanNode, first: PlanNode) -> None:
        assert first.item is not None and template.template is not None
        self._first, self._given = first, template.params
        self._project = os.path.join(callables.project, "")
        self._checks_sources = not template.template.has_prerequisites
        marks = {name: _OPEN + name + _CLOSE for name in first.item.values}
        env, contract = callables.filled(template, {**template.params, **marks})
        self._env = {name: _as_format(text) for name, text in env.items() if _OPEN in text}
        self._sources = [(_as_format(one), _OPEN in one) for one in contract.sources]
        self._outputs = {
            name: (_as_format(one.collect or one.path), one)
            for name, one in contract.outputs.items()
        }
        paths = "".join(
            (*contract.sources, *(o.collect or o.path for o in contract.outputs.values()))
        )
        self._names_in_paths = [name for name, mark in marks.items() if mark in paths]

    def make(self, node_id: str, item: Item) -> PlanNode | None:
        """None where this item needs the full checks."""
        first, values = self._first, item.values
        settings, contract = first.settings, first.contract
        if self._names_in_paths:
            if (found := self._contract(item)) is None:
                return None
            contract = found
        if self._env:
            env = {name: text.format_map(values) for name, text in self._env.items()}
            settings = settings._replace(env={**settings.env, **env})
        params = {**self._given, **values} if self._given else values
        return first.for_item(node_id, item, params, settings, contract)

    def _contract(self, item: Item) -> Contract | None:
        values, sources = item.values, []
        for name in self._names_in_paths:
            if not _is_plain(values[name]):
                return None
        for text, differs in self._sources:
            sources.append(path := text.format_map(values))
            is_unchecked = differs and self._checks_sources and path[0] != "!"
            if (
                is_unchecked
                and (file := self._project + path) != item.path
                and not os.path.isfile(file)
            ):
                return None
        outputs = {}
        for name, (text, output) in self._outputs.items():
            path = text.format_map(values)
            if output.collect:
                outputs[name] = declared_output(name, None, path, None, output.exclude)
            else:
                outputs[name] = Output(posixpath.normpath(path))
        return self._first.contract._replace(sources=tuple(sources), outputs=outputs)


class InstanceMaker:
    def __init__(self, callables: Callables, template: PlanNode) -> None:
        self._callables, self._template = callables, template
        self._problems_before = len(callables.problems)
        self._likeness: _Likeness | None = None
        contract = template.contract
        self._has_references = bool(contract.inputs or contract.cleanup or contract.ready)

    def make(self, node_id: str, item: Item) -> PlanNode:
        node = None
        if self._likeness is not None and not self._callables.hold_a_secret(item.values):
            node = self._likeness.make(node_id, item)
        node = node or self._completed(node_id, item)
        return _with_references_placed(node) if self._has_references else node

    def _completed(self, node_id: str, item: Item) -> PlanNode:
        template, problems = self._template, self._callables.problems
        earlier = len(problems)
        node = self._callables.instance(template._replace(id=node_id, item=item))
        problems[earlier:] = [_said_of(node_id, one) for one in problems[earlier:]]
        own = list(dict.fromkeys(problems[self._problems_before :]))
        problems[self._problems_before :] = own[:_MOST_PROBLEMS]
        errors = [one for one in own if one.severity == "error"]
        if len(errors) >= _MOST_PROBLEMS:
            raise Refusal(*errors)
        is_sound = not (errors or node.skipped)
        if (
            self._likeness is None
            and is_sound
            and _has_only_plain_differences(template, item.values)
        ):
            self._likeness = _Likeness(self._callables, template, node)
        return node
