"""Checks a callable's outputs, inputs and sources, and turns their references into ids."""

import contextlib
import os
import posixpath
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from swaw_async.home.maps.batch_record import ITEM, read_record
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.sources.patterns import (
    is_exclusion,
)
from swaw_async.home.spaces.resources import ResourceView, path_within
from swaw_async.planner.exports import ExportedPaths
from swaw_async.planner.references import Reference
from swaw_async.planner.source_checks import faults_in, no_match_message, unmatched_sources
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal, Severity, did_you_mean, quoted, refuse
from swaw_async.protocol.names import relative_path_fault, resolve_reference
from swaw_async.protocol.settings import Contract, Input, Output

_MOST_REPORTED = 100


class Contracts:
    def __init__(self, maps: SkillMaps) -> None:
        self._maps = maps
        self.view = ResourceView(maps.layout)
        self.resources: dict[tuple[str, str], str] = {}
        self._unmatched: dict[tuple[object, ...], list[str]] = {}
        self._exports = ExportedPaths()
        self._shared_exports: set[str] = set()

    def bind(self, node: Node, *, will_run: bool) -> Contract:
        """The contract with ids for references, and normalised paths."""
        contract = node.flow.contract
        reads_project = node.skill is not None and node.skill.reads_project
        is_cached = contract.cache is not None and contract.ready is None
        if is_cached and reads_project and "sources" not in node.flow.keys:
            reader = "a task" if node.task_view else "exec -C"
            message = (
                f"{reader} reads project files that the cache cannot see; list them in sources, "
                "or write sources = [] if there are none"
            )
            self._report(node, "uncacheable", message, "cache")
        elif contract.sources and all(map(is_exclusion, contract.sources)):
            message = 'sources only excludes; put what it excludes from before that, such as "."'
            self._report(node, "missing-source", message, "sources")
        for code, message in faults_in(contract.sources):
            self._report(node, code, message, "sources")
        self._check_exports(node, will_run)
        cleanup, ready = contract.cleanup, contract.ready
        if ready is not None and ready.node is not None:
            ready = ready._replace(node=resolve_reference(node.id, ready.node))
        return contract._replace(
            cleanup=None if cleanup is None else resolve_reference(node.id, cleanup),
            ready=ready,
            outputs={name: self._output(node, name) for name in contract.outputs},
            inputs={name: self._input(node, name, will_run) for name in contract.inputs},
        )

    def _report(self, node: Node, code: str, message: str, *keys: str) -> None:
        self._maps.problems.append(node.problem(code, message, *keys))

    def _check_exports(self, node: Node, will_run: bool) -> None:
        own = ExportedPaths()
        for name, output in node.flow.contract.outputs.items():
            if not output.export or relative_path_fault(output.export):
                continue
            path = posixpath.normpath(output.export)
            if other := own.add(path, name):
                message = f"the exports of {other} and {name} overlap; give each its own path"
                self._report(node, "invalid-path", message, "outputs", name)
            rival = self._exports.add(path, node.id) if will_run else None
            if rival and path not in self._shared_exports:
                self._shared_exports.add(path)
                step = "so the later replaces the earlier; give each its own path"
                message = f"the export {quoted(path)} overlaps one of {rival}, {step}"
                problem = node.problem(
                    "shared-export", message, "outputs", name, severity="warning"
                )
                self._maps.problems.append(problem)

    def _output(self, node: Node, name: str) -> Output:
        output = node.flow.contract.outputs[name]
        path = posixpath.normpath(output.path)
        written = output.path if output.collect is None else output.collect
        fault = relative_path_fault(written)
        if not fault and output.collect is None and path.partition("/")[0].lower() in node.children:
            fault = "it lies in a child node's directory; choose another name"
        if not fault and output.collect is not None and posixpath.normpath(written) == ".":
            fault = "it is the whole project, DataHome included; name a part of it"
        if not fault and not written:
            fault = "it is empty; name a file or directory"
        if fault:
            message = f"the output {name} = {quoted(written)} is not valid: {fault}"
            self._report(node, "missing-output", message, "outputs", name)
        if output.export is not None:
            export_root = self._maps.layout.path("export")
            try:
                if path_within(export_root, output.export) == export_root:
                    self._report(node, "invalid-path", "export is empty; name a file", "export")
            except Refusal as refusal:
                self._report(node, refusal.code, f"export: {refusal}", "outputs", name, "export")
        return output._replace(path=path)

    def _input(self, node: Node, name: str, will_run: bool) -> Input:
        source = node.flow.contract.inputs[name]
        if source.space is None or source.path is None:
            return source._replace(producer=resolve_reference(node.id, source.producer or ""))
        if will_run:
            try:
                found = self.view.locate(source.space, source.path)
                if not (os.path.isfile(found) or os.path.isdir(found)):
                    raise refuse("invalid-path", f"{found} is no file or directory; name one")
                self.resources[source.space, source.path] = found
            except Refusal as refusal:
                message = f"the input {name}: {refusal}"
                if name == ITEM and refusal.code == "missing-resource":
                    message += _batch_step(node)
                self._report(node, refusal.code, message, "inputs", name)
        return source

    def producers(self, reference: Reference, output: str, candidates: list[Node]) -> list[str]:
        """Ids of the candidates that declare the output. If none does, that is a problem."""
        found = [one.id for one in candidates if output in one.flow.contract.outputs]
        if candidates and not found:
            known = {name for one in candidates for name in one.flow.contract.outputs}
            step = did_you_mean(output, known, "declare it there under [outputs]")
            cause = f"which {reference.target_id} does not declare"
            message = f"wants the output {quoted(output)}, {cause}; {step}"
            self._maps.problems.append(reference.problem("missing-output", message))
        return found

    def check_sources(self, node: Node, *, may_be_generated: bool) -> None:
        """Reports patterns that match no file: as a warning, if a prerequisite may write one."""
        layout, contract = self._maps.layout, node.flow.contract
        if not contract.sources or any(faults_in(contract.sources)):
            return
        question = contract.sources, *(output.collect for output in contract.outputs.values())
        if question not in self._unmatched:
            self._unmatched[question] = unmatched_sources(layout, contract)
        for pattern in self._unmatched[question][:_MOST_REPORTED]:
            message = no_match_message(pattern, contract, layout.project)
            severity: Severity = "warning" if may_be_generated else "error"
            problem = node.problem(
                "missing-source", message, "sources", value=pattern, severity=severity
            )
            self._maps.problems.append(problem)


def _batch_step(node: Node) -> str:
    """The advice to expand the batch again, if the node lies in one."""
    holder = node.parent
    while holder:
        with contextlib.suppress(Refusal, OSError):
            if record := read_record(holder):
                return f", or run `{record.command(holder.id)}`"
        holder = holder.parent
    return ""


def path_arguments(
    arguments: Sequence[str], path_args: Collection[int | str]
) -> Iterator[tuple[int, str, str]]:
    """For each argument that `path-args` names: its index, the text before its path, and that."""
    for index, (previous, word) in enumerate(pairwise(("", *arguments))):
        option, equals, value = word.partition("=")
        if previous in path_args or (index + 1 in path_args and not word.startswith("-")):
            option, equals, value = "", "", word
        elif not (equals and option in path_args):
            continue
        if value not in ("", "-"):
            yield index, option + equals, value


def with_absolute_paths(
    caller: Caller, arguments: Sequence[str], path_args: Collection[int | str]
) -> tuple[str, ...]:
    """The arguments, with those that `path-args` names made absolute."""
    made = list(arguments)
    for index, option, path in path_arguments(arguments, path_args):
        made[index] = option + caller.absolute(path)
    return tuple(made)
