"""Gathers the cases in which two nodes use one path, and no explicit edge orders them."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.each.ids import template_id
from swaw_async.supervisor.audit.accesses import Access
from swaw_async.supervisor.audit.checks.evidence import Evidence

MOST_CONFLICTS = 1000
_SHOWN_PATHS = 3


class Use(Enum):
    """What the `later` node did with the path of the `earlier` one, the plainest case first."""

    READ = "{later} read {paths}, which {earlier} wrote"
    LOOKED_FOR = "{later} looked for {paths}, which {earlier} wrote"
    LISTED = "{later} listed {paths}, which {earlier} wrote into"
    REMOVED_AFTER_READ = "{later} removed {paths}, which {earlier} read or looked for"
    WROTE_AFTER_READ = "{later} wrote {paths}, which {earlier} read"
    MAY_HAVE_MISSED = "{later} read files like {paths}, and listed them before {earlier} wrote that"
    USED_DIRECTORY = "{later} needed the directory {paths}, which {earlier} made"
    WROTE_TOO = "{earlier} and {later} both wrote {paths}"
    WROTE_AFTER_REMOVAL = "{later} wrote {paths}, which {earlier} removes"


_RACES = (Use.WROTE_TOO, Use.WROTE_AFTER_REMOVAL)
# `steps = ["clean", "build"]` is right as it is: neither step needs the other.
_REMOVALS = (Use.REMOVED_AFTER_READ, Use.WROTE_AFTER_REMOVAL)


class _Pair(NamedTuple):
    code: str
    templates: frozenset[str] | tuple[str, str]


@dataclass
class Conflict:
    """`earlier` should come first. The first pair of instances stands for all the others."""

    code: str
    use: Use
    earlier: PlanNode
    later: PlanNode
    paths: list[str] = field(default_factory=list)
    path_count: int = 0
    # A race is mended by either order, and other findings have asked for the opposite one.
    is_turned: bool = False
    _last_path: str = ""

    def add(self, path: str) -> None:
        if path != self._last_path and path not in self.paths:
            self._last_path = path
            self.path_count += 1
            if len(self.paths) < _SHOWN_PATHS:
                self.paths.append(path)


class Conflicts:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._found: dict[_Pair, Conflict] = {}
        self.has_more = False

    def consider(self, use: Use, earlier: int, later: int, path: str) -> None:
        """Takes two nodes' use of a path as a conflict, unless explicit edges order them."""
        traced, order = self._evidence.traced, self._evidence.order
        # No node begins before its prerequisites, so the numbers give the only possible order.
        first, second = (traced[number].id for number in sorted((earlier, later)))
        if earlier == later or order.by_explicit_edges(first, second):
            return
        if not order.by_any_edge(first, second):
            code = "write-race" if use in _RACES else "missing-edge"
            self._add(code, use, traced[earlier], traced[later], path)
        elif use not in _REMOVALS and earlier < later:
            self._add("structural-only", use, traced[earlier], traced[later], path)
        elif use in (Use.READ, Use.WROTE_TOO):
            use = Use.WROTE_AFTER_READ if use is Use.READ else use
            self._add("structural-only", use, traced[later], traced[earlier], path)

    def consider_use(self, use: Use, writer: int, access: Access, path: str) -> None:
        """What a service reads on request is as well ordered as the node that asked."""
        evidence = self._evidence
        if not any(evidence.are_ordered(writer, one) for one in evidence.clients_at(access)):
            self.consider(use, writer, access.node, path)

    def _add(self, code: str, use: Use, earlier: PlanNode, later: PlanNode, path: str) -> None:
        templates = template_id(earlier.id), template_id(later.id)
        pair = _Pair(code, frozenset(templates) if code == "write-race" else templates)
        known = self._found.get(pair)
        if known is None and len(self._found) >= MOST_CONFLICTS:
            self.has_more = True
            return
        if known is None or _rank(use) < _rank(known.use):
            known = self._found[pair] = Conflict(code, use, earlier, later)
        if known.use is use and {known.earlier.id, known.later.id} == {earlier.id, later.id}:
            known.add(path)

    def in_order(self) -> list[Conflict]:
        """Those whose order is certain come before the races, for which either will do."""
        return sorted(self._found.values(), key=lambda one: (_rank(one.use), one.later.id))


def _rank(use: Use) -> int:
    return list(Use).index(use)
