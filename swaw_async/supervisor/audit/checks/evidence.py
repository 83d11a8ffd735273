"""All that the checks know of a Run that has ended."""

import math
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.planner.plan import PlanNode
from swaw_async.supervisor.audit.accesses import Access, AccessLog
from swaw_async.supervisor.audit.checks.order import Order
from swaw_async.supervisor.audit.places import Places, nearest


class Declared(NamedTuple):
    """An output, at one of the paths where it lies."""

    node: int
    path: str
    exclude: tuple[str, ...]


@dataclass
class Span:
    """When a node's first attempt began and its last one ended, by the clock of the trace."""

    began: float
    ended: float = math.inf


@dataclass
class Evidence:
    layout: Layout
    places: Places
    log: AccessLog
    order: Order
    # The traced nodes, by their numbers in the log.
    traced: Sequence[PlanNode]
    spans: Sequence[Span]
    succeeded: Collection[str]
    # The path of the Run's directory, and the id of each callable by that of its own.
    run_directory: str
    node_directories: Mapping[str, str]
    _outputs: dict[str, Declared] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for number in range(len(self.traced)):
            self._outputs |= {one.path: one for one in self.outputs_of(number)}

    def outputs_of(self, number: int) -> Iterator[Declared]:
        """Each output in the project, in the Run and in `export`."""
        node = self.traced[number]
        for output in node.contract.outputs.values():
            spelt = [f"{self.run_directory}/{node.id}/{output.path}"]
            if output.collect is not None:
                spelt.append(f"{self.places.project}/{output.collect}")
            if output.export is not None:
                spelt.append(self.layout.path("export", output.export))
            for path in map(posixpath.normpath, spelt):
                if (entry := self.places.of(path, follows=False)).path:
                    yield Declared(number, entry.path, output.exclude)

    def declared_output(self, path: str) -> Declared | None:
        """The output that a path is, or is a part of."""
        found = nearest(self._outputs, path)
        if found is None or path[len(found.path) + 1 :].partition("/")[0] in found.exclude:
            return None
        owner = nearest(self.node_directories, path)
        # An output that is a whole working directory leaves out those of child nodes.
        return found if owner in (None, self.traced[found.node].id) else None

    def are_ordered(self, one: int, other: int) -> bool:
        first, second = (self.traced[number].id for number in sorted((one, other)))
        return self.order.by_any_edge(first, second)

    def dependents_of(self, number: int) -> Iterator[int]:
        later = range(number + 1, len(self.traced))
        return (one for one in later if self.are_ordered(number, one))

    def clients_at(self, access: Access) -> Iterator[int]:
        """For an access of a service, the dependents that it may have been serving."""
        if self.traced[access.node].contract.ready:
            for one in range(access.node + 1, len(self.traced)):
                is_running = self.spans[one].began <= access.at <= self.spans[one].ended
                if is_running and self.are_ordered(access.node, one):
                    yield one
