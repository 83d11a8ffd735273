"""Finds what a cached node reads and leaves behind that its declaration does not have."""

import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from swaw_async.planner.plan import PlanNode
from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access
from swaw_async.supervisor.audit.checks.coverage import Coverage, UpstreamCoverage
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.ignored_directories import (
    BUILDS,
    DEPENDENCIES,
    IgnoredDirectories,
)
from swaw_async.supervisor.audit.places import nearest, parent_of

_CHANGES = kind.LEFT | kind.REMOVED


@dataclass
class Undeclared:
    """What one node lacks, as paths from the project."""

    sources: list[str] = field(default_factory=list)
    read_by_git: list[str] = field(default_factory=list)
    # What a service, or a node that prepares one, read for its cached dependents.
    read_for_others: list[str] = field(default_factory=list)
    # By the directory, what it read of an earlier build where it builds itself.
    leftovers: dict[str, list[str]] = field(default_factory=dict)
    # The directories of installed dependencies that it read in.
    dependencies: set[str] = field(default_factory=set)
    outputs: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


def is_cached(node: PlanNode) -> bool:
    contract = node.contract
    return contract.cache is not None and not (contract.ready or contract.cleanup or node.cleans)


class Declarations:
    def __init__(
        self,
        evidence: Evidence,
        own: Mapping[str, Coverage],
        upstream: UpstreamCoverage,
        ignored: IgnoredDirectories,
    ) -> None:
        self._evidence, self._places = evidence, evidence.places
        self._own, self._upstream, self._ignored = own, upstream, ignored
        self._builds_in = functools.cache(self._find_builds_in)

    def of(self, number: int) -> Undeclared:
        """For a cached node. If it failed, it may have left files that it would have removed."""
        node, found = self._evidence.traced[number], Undeclared()
        has_succeeded = node.id in self._evidence.succeeded
        for access, relative in self._beside_outputs(number):
            if not access.kinds & _CHANGES:
                if not self._is_covered(access, number):
                    self._add_reading(access, relative, found)
            elif has_succeeded and self._is_a_lost_change(node, access):
                (found.outputs if access.kinds & kind.LEFT else found.removed).append(relative)
        return found

    def of_a_service(self, number: int) -> Undeclared:
        """What it read is part of its dependents' results, and their traces do not show that."""
        evidence, found = self._evidence, Undeclared()
        cached = [one for one in evidence.dependents_of(number) if is_cached(evidence.traced[one])]
        for access, relative in self._beside_outputs(number):
            is_settled = access.kinds & _CHANGES or self._is_covered(access, number)
            if not (is_settled or all(self._is_covered(access, one) for one in cached)):
                self._add_reading(access, relative, found)
        return Undeclared(read_for_others=found.sources, dependencies=found.dependencies)

    def _beside_outputs(self, number: int) -> Iterator[tuple[Access, str]]:
        """What a node read or changed in the project, each with its path from there."""
        outputs = {one.path: True for one in self._evidence.outputs_of(number)}
        outputs |= {self._places.of(path).path or path: True for path in outputs}
        wanted = kind.READ | kind.READ_BY_GIT | kind.FOLLOWED | _CHANGES
        for access in self._evidence.log.of_node(number, wanted):
            relative = self._places.relative(access.path)
            if relative and not (nearest(outputs, access.path) or access.kinds & kind.TEMPORARY):
                yield access, relative

    def _is_a_lost_change(self, node: PlanNode, access: Access) -> bool:
        """A node that edits its own source, as a formatter does, is not stored that time."""
        if access.path.startswith(self._places.home + "/"):
            return False
        is_edit = access.kinds & kind.READ or not access.kinds & kind.LEFT
        return not (is_edit and self._own[node.id].covers(self._places, access.path))

    def _is_covered(self, access: Access, number: int) -> bool:
        """Whether what was read counts for the fingerprint of this node."""
        path, node_id = access.path, self._evidence.traced[number].id
        own = self._own[node_id]
        if own.covers(self._places, path) or path.startswith(self._evidence.run_directory + "/"):
            return True
        upstream = self._upstream.of(node_id)
        if upstream.covers(self._places, path) or self._is_another_nodes(access, own, upstream):
            return True
        if access.kinds & (kind.READ | kind.READ_BY_GIT):
            return os.path.lexists(path) and not os.path.isfile(path)
        return own.leads_through(path) or self._leads_out(path)

    def _add_reading(self, access: Access, relative: str, found: Undeclared) -> None:
        directory = parent_of(relative) or relative
        build = self._ignored.holding(BUILDS, directory)
        dependencies = self._ignored.holding(DEPENDENCIES, directory)
        is_in_a_dependency = build and dependencies and len(dependencies) < len(build)
        if build and not is_in_a_dependency and self._is_left_over(access, build):
            found.leftovers.setdefault(build, []).append(relative)
        elif dependencies:
            found.dependencies.add(dependencies)
        elif access.kinds & (kind.READ | kind.FOLLOWED):
            found.sources.append(relative)
        else:
            found.read_by_git.append(relative)

    def _is_left_over(self, access: Access, build: str) -> bool:
        is_new = any(one.kinds & kind.LEFT for one in self._evidence.log.of_path(access.path))
        return not is_new and self._builds_in(access.node, f"{self._places.project}/{build}")

    def _find_builds_in(self, number: int, directory: str) -> bool:
        outputs = (one.path for one in self._evidence.outputs_of(number))
        written = self._evidence.log.beneath(directory, kind.LEFT, number)
        return any(path.startswith(directory + "/") for path in outputs) or any(written)

    def _is_another_nodes(self, access: Access, own: Coverage, upstream: Coverage) -> bool:
        """Whether it counts as a prerequisite's output, or will after another finding's fix."""
        evidence = self._evidence
        output = evidence.declared_output(access.path)
        if output is not None:
            writers = [output.node]
        else:
            written = (one for one in evidence.log.of_path(access.path) if one.kinds & kind.LEFT)
            writers = [one.node for one in written if is_cached(evidence.traced[one.node])]
        return any(
            evidence.traced[writer].id in own.nodes
            or evidence.traced[writer].id in upstream.nodes
            or not evidence.are_ordered(writer, access.node)
            for writer in writers
        )

    def _leads_out(self, link: str) -> bool:
        """The files behind such a link go by its path, and are each covered or reported."""
        return self._places.of(link).path == link
