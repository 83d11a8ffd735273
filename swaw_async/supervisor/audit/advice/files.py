"""Words the findings about single nodes. One stands for all the instances of a node."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from swaw_async.home.maps.reader import Node
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.each.ids import template_id
from swaw_async.protocol.errors import Problem, Severity
from swaw_async.protocol.wording import some_of
from swaw_async.supervisor.audit.advice import paths as entries
from swaw_async.supervisor.audit.advice.lines import Advice, advise, advise_for_all_tasks, toml_list
from swaw_async.supervisor.audit.advice.own_directories import OwnDirectories
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.faults import Faults
from swaw_async.supervisor.audit.checks.ignored_directories import BUILDS, IgnoredDirectories
from swaw_async.supervisor.audit.checks.undeclared import Undeclared
from swaw_async.supervisor.audit.places import nearest, parent_of

_SHOWN = 3
_READINGS: tuple[tuple[Callable[[Undeclared], list[str]], str, Severity], ...] = (
    (attrgetter("sources"), "read {paths}, which its fingerprint does not cover; ", "error"),
    (
        attrgetter("read_by_git"),
        "had git read {paths}, which its fingerprint does not cover; if those matter, ",
        "warning",
    ),
    (
        attrgetter("read_for_others"),
        "read {paths}, which the fingerprints of its cached dependents do not cover; ",
        "warning",
    ),
)


_Found = Sequence[tuple[PlanNode, Collection[str]]]


def _found(instances: list[Faults], paths_of: Callable[[Undeclared], list[str]]) -> _Found:
    return [(one.node, paths) for one in instances if (paths := paths_of(one.undeclared))]


def _names(found: _Found) -> str:
    return some_of([node.id for node, _ in found], _SHOWN)


def _paths(found: _Found) -> str:
    distinct = dict.fromkeys(path for _, paths in found for path in paths)
    return some_of(entries.in_a_sentence(distinct), _SHOWN)


def _as_entries(patterns: Collection[str]) -> list[str]:
    return [entries.without_exclusion_mark(one) for one in entries.fewer_patterns(patterns)]


def _patterns(found: _Found) -> list[str]:
    return _as_entries(entries.for_every_item(found, entries.as_pattern))


def _literal_patterns(paths: Collection[str]) -> list[str]:
    """`audit-ignore` knows no parameters."""
    return _as_entries([entries.as_pattern(one) for one in paths])


def _finding(
    code: str, found: _Found, cause: str, advice: Advice, severity: Severity = "error"
) -> Problem:
    ids = tuple(node.id for node, _ in found[:_SHOWN])
    message = f"{_names(found)} {cause}{advice.text}"
    return Problem(code, message, ids, advice.file, advice.line, severity=severity)


class FileAdvice:
    def __init__(self, evidence: Evidence, ignored: IgnoredDirectories) -> None:
        self._evidence, self._places, self._ignored = evidence, evidence.places, ignored
        self._written = evidence.order.written
        self._directories = OwnDirectories(evidence, ignored)

    def findings(self, faults: Sequence[Faults]) -> Iterator[Problem]:
        by_template: dict[str, list[Faults]] = {}
        for one in faults:
            by_template.setdefault(template_id(one.node.id), []).append(one)
        for node_id, instances in sorted(by_template.items()):
            yield from self._of_reading(self._written[node_id], instances)
            yield from self._of_changes(self._written[node_id], instances)
            yield from self._of_foreign_writes(self._written[node_id], instances)
        yield from self._of_dependencies(faults)

    def _of_reading(self, written: Node, instances: list[Faults]) -> Iterator[Problem]:
        for paths_of, words, severity in _READINGS:
            if found := _found(instances, paths_of):
                advice = advise(written, "sources", _patterns(found))
                cause = words.format(paths=_paths(found))
                yield _finding("undeclared-source", found, cause, advice, severity)
        if found := _found(instances, lambda one: [*chain(*one.leftovers.values())]):
            builds = {build for one in instances for build in one.undeclared.leftovers}
            cause = f"read {_paths(found)}, which an earlier build left; "
            cause += "audit from a clean checkout, or if the tool keeps those up to date, "
            advice = advise(written, "audit-ignore", _literal_patterns(builds))
            yield _finding("undeclared-source", found, cause, advice)

    def _of_changes(self, written: Node, instances: list[Faults]) -> Iterator[Problem]:
        # A file that several instances write cannot be the output of any.
        writers = Counter(path for one in instances for path in one.undeclared.outputs)
        outputs, removed = [], []
        for one in instances:
            own = [path for path in one.undeclared.outputs if writers[path] == 1]
            whole = dict.fromkeys(self._directories.in_place_of(own, one.number), True)
            outputs.append((one.node, whole))
            if rest := [path for path in one.undeclared.removed if not nearest(whole, path)]:
                removed.append((one.node, rest))
        if found := _found(instances, lambda one: one.outputs):
            cause = f"wrote {_paths(found)}, which a cache hit would not restore; "
            yield _finding(
                "undeclared-output", found, cause, self._as_outputs(written, found, outputs)
            )
        if removed:
            cause = f"removed {_paths(removed)}, which a cache hit would leave in place; "
            cause += "do that in a node that is not cached, or if it does not matter, "
            yield _finding("undeclared-output", removed, cause, self._ignoring(written, removed))

    def _as_outputs(self, written: Node, found: _Found, outputs: _Found) -> Advice:
        if not (listed := entries.for_every_item(outputs, str)):
            advice = self._ignoring(written, found)
            step = f"give each instance its own file, or if it does not matter, {advice.text}"
            return advice._replace(text=step)
        advice = advise(written, "outputs", listed)
        builds = (self._ignored.holding(BUILDS, parent_of(path)) for path in found[0][1])
        if build := next(filter(None, builds), None):
            ignoring = f"audit-ignore = {toml_list(_literal_patterns([build]))}"
            step = f"if only the tool needs those, give it {ignoring}, or else {advice.text}"
            return advice._replace(text=step)
        return advice

    def _of_foreign_writes(self, written: Node, instances: list[Faults]) -> Iterator[Problem]:
        # The same place has another name for each instance.
        areas: dict[str, tuple[str, list[tuple[PlanNode, Collection[str]]]]] = {}
        for _, node, _, foreign in instances:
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
        for _, node, undeclared, _ in faults:
            for directory in undeclared.dependencies:
                readers.setdefault(directory, []).append((node, [directory]))
        for directory, found in sorted(readers.items()):
            cause = f"read installed dependencies in {directory}, which no fingerprint covers; "
            cause += "put their lock file in sources, and then "
            first, *others = (self._written[template_id(node.id)] for node, _ in found)
            advice = self._ignoring(first, found)
            if any(one is not first for one in others):
                if first.task_view:
                    patterns = _literal_patterns([directory])
                    advice = advise_for_all_tasks(first.task_view, "audit-ignore", patterns)
                else:
                    cause += "for each of them, or a category above them, "
            yield _finding("undeclared-source", found, cause, advice, "warning")
