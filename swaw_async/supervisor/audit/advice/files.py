"""Words the findings about single nodes. One stands for all the instances of a node."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from swaw_async.home.maps.reader import Node
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Problem, Severity
from swaw_async.protocol.wording import some_of
from swaw_async.supervisor.audit.advice import paths as entries
from swaw_async.supervisor.audit.advice.lines import Advice, advise
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.undeclared import Undeclared
from swaw_async.system.files import walk

_SHOWN = 3


class Faults(NamedTuple):
    """What is wrong with one traced node."""

    node: PlanNode
    undeclared: Undeclared
    foreign: Mapping[str, list[str]]


_Found = Sequence[tuple[PlanNode, Collection[str]]]


def _names(found: _Found) -> str:
    return some_of([node.id for node, _ in found], _SHOWN)


def _paths(found: _Found) -> str:
    distinct = dict.fromkeys(path for _, paths in found for path in paths)
    return some_of(entries.in_a_sentence(distinct), _SHOWN)


def _patterns(found: _Found) -> list[str]:
    patterns = entries.fewer_patterns(entries.for_every_item(found, entries.as_pattern))
    return [entries.without_exclusion_mark(one) for one in patterns]


def _literal_patterns(paths: Collection[str]) -> list[str]:
    """`audit-ignore` knows no parameters."""
    patterns = entries.fewer_patterns([entries.as_pattern(one) for one in paths])
    return [entries.without_exclusion_mark(one) for one in patterns]


def _finding(
    code: str, found: _Found, cause: str, advice: Advice, severity: Severity = "error"
) -> Problem:
    ids = tuple(node.id for node, _ in found[:_SHOWN])
    message = f"{_names(found)} {cause}{advice.text}"
    return Problem(code, message, ids, advice.file, advice.line, severity=severity)


class FileAdvice:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._places = evidence, evidence.places
        self._written = evidence.order.written

    def findings(self, faults: Sequence[Faults]) -> Iterator[Problem]:
        by_template: dict[str, list[Faults]] = {}
        for one in faults:
            by_template.setdefault(template_id(one.node.id), []).append(one)
        for node_id, instances in sorted(by_template.items()):
            yield from self._of_a_node(self._written[node_id], instances)
        yield from self._of_dependencies(faults)

    def _of_a_node(self, written: Node, instances: list[Faults]) -> Iterator[Problem]:
        if found := [(node, one.sources) for node, one, _ in instances if one.sources]:
            cause = f"read {_paths(found)}, which its fingerprint does not cover; "
            advice = advise(written, "sources", _patterns(found))
            yield _finding("undeclared-source", found, cause, advice)
        if found := [(node, one.outputs) for node, one, _ in instances if one.outputs]:
            cause = f"wrote {_paths(found)}, which a cache hit would not restore; "
            yield _finding("undeclared-output", found, cause, self._as_outputs(written, found))
        elif found := [(node, one.removed) for node, one, _ in instances if one.removed]:
            cause = f"removed {_paths(found)}, which a cache hit would leave in place; "
            cause += "do that in a node that is not cached, or if it does not matter, "
            yield _finding("undeclared-output", found, cause, self._ignoring(written, found))
        yield from self._of_foreign_writes(written, instances)

    def _as_outputs(self, written: Node, found: _Found) -> Advice:
        """A file that several instances write cannot be the output of any."""
        writers = Counter(path for _, paths in found for path in paths)
        own = [(node, [one for one in paths if writers[one] == 1]) for node, paths in found]
        whole = [(node, entries.whole_directories(paths, self._holds)) for node, paths in own]
        if outputs := entries.for_every_item(whole, str):
            return advise(written, "outputs", outputs)
        advice = self._ignoring(written, found)
        step = f"give each instance its own file, or if it does not matter, {advice.text}"
        return advice._replace(text=step)

    def _holds(self, directory: str, files: int) -> bool:
        """Whether a directory holds no more than so many files."""
        try:
            inside = walk(os.path.join(self._places.project, directory))
            found = (path for path, status in inside if not stat.S_ISDIR(status.st_mode))
            counted = (path for path in found if "__pycache__/" not in path)
            return all(number < files for number, _ in enumerate(counted))
        except OSError:
            return False

    def _of_foreign_writes(self, written: Node, instances: list[Faults]) -> Iterator[Problem]:
        # The same place has another name for each instance.
        areas: dict[str, tuple[str, list[tuple[PlanNode, Collection[str]]]]] = {}
        for node, _, foreign in instances:
            for area, paths in foreign.items():
                shown = [self._places.shown(path) for path in paths]
                areas.setdefault(template_id(area), (area, []))[1].append((node, shown))
        for area, found in areas.values():
            cause = f"wrote into {area}: {_paths(found)}; "
            cause += "write to its own directory or outputs instead"
            advice = Advice("", *written.place())
            if not any(os.path.isabs(path) for _, paths in found for path in paths):
                cause += ", or if that is meant, "
                advice = self._ignoring(written, found)
            yield _finding("foreign-write", found, cause, advice)

    def _ignoring(self, written: Node, found: _Found) -> Advice:
        run_id = os.path.basename(self._evidence.run_directory)
        patterns = _literal_patterns([path for _, paths in found for path in paths])
        return advise(written, "audit-ignore", (one.replace(run_id, "*") for one in patterns))

    def _of_dependencies(self, faults: Sequence[Faults]) -> Iterator[Problem]:
        readers: dict[str, list[tuple[PlanNode, Collection[str]]]] = {}
        for node, undeclared, _ in faults:
            for directory in undeclared.dependencies:
                readers.setdefault(directory, []).append((node, [directory]))
        for directory, found in sorted(readers.items()):
            cause = f"read installed dependencies in {directory}, which no fingerprint covers; "
            cause += "put their lock file in sources, and then "
            advice = self._ignoring(self._written[template_id(found[0][0].id)], found)
            yield _finding("undeclared-source", found, cause, advice, "warning")
