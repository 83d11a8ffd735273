"""Finds what a cached node reads and leaves behind that its declaration does not have."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from swaw_async.planner.plan import PlanNode
from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access
from swaw_async.supervisor.audit.checks.coverage import Coverage, UpstreamCoverage
from swaw_async.supervisor.audit.checks.dependencies import Dependencies
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.places import nearest, parent_of


@dataclass
class Undeclared:
    """What one node lacks, as paths from the project."""

    sources: list[str] = field(default_factory=list)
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
        dependencies: Dependencies,
    ) -> None:
        self._evidence, self._places = evidence, evidence.places
        self._own, self._upstream, self._dependencies = own, upstream, dependencies

    def of(self, number: int, *, has_succeeded: bool) -> Undeclared:
        """A node that failed may have left files that it would otherwise remove."""
        node, found = self._evidence.traced[number], Undeclared()
        outputs = {one.path: True for one in self._evidence.outputs_of(number)}
        outputs |= {self._places.of(path).path or path: True for path in outputs}
        wanted = kind.READ | kind.FOLLOWED | kind.LEFT | kind.REMOVED
        for access in self._evidence.log.of_node(number, wanted):
            path, relative = access.path, self._places.relative(access.path)
            if not relative or nearest(outputs, path) or access.kinds & kind.TEMPORARY:
                continue
            if not access.kinds & (kind.LEFT | kind.REMOVED):
                self._check_reading(node, access, relative, found)
            elif has_succeeded and self._is_a_lost_change(node, access):
                (found.outputs if access.kinds & kind.LEFT else found.removed).append(relative)
        return found

    def _is_a_lost_change(self, node: PlanNode, access: Access) -> bool:
        """A node that edits its own source, as a formatter does, is not stored that time."""
        if access.path.startswith(self._places.home + "/"):
            return False
        is_edit = access.kinds & kind.READ or not access.kinds & kind.LEFT
        return not (is_edit and self._own[node.id].covers(self._places, access.path))

    def _check_reading(
        self, node: PlanNode, access: Access, relative: str, found: Undeclared
    ) -> None:
        path, own = access.path, self._own[node.id]
        if own.covers(self._places, path) or path.startswith(self._evidence.run_directory + "/"):
            return
        upstream = self._upstream.of(node.id)
        if upstream.covers(self._places, path) or self._is_another_nodes(access, own, upstream):
            return
        if directory := self._dependencies.holding(parent_of(relative) or relative):
            found.dependencies.add(directory)
        elif access.kinds & kind.READ:
            if os.path.isfile(path) or not os.path.lexists(path):
                found.sources.append(relative)
        elif not (own.leads_through(path) or self._leads_out(path)):
            found.sources.append(relative)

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
