"""Runs the checks that are about one node at a time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from swaw_async.planner.plan import PlanNode
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.foreign_writes import ForeignWrites
from swaw_async.supervisor.audit.checks.undeclared import Declarations, Undeclared, is_cached
from swaw_async.supervisor.data.input_list import Listed
from swaw_async.supervisor.data.reading.upstream import Upstream


class Faults(NamedTuple):
    """What is wrong with one traced node."""

    number: int
    node: PlanNode
    undeclared: Undeclared
    foreign: Mapping[str, list[str]]


def _serves_cached_nodes(node: PlanNode, evidence: Evidence, upstream: Upstream) -> bool:
    """Without `sources` on the service, nothing that depends on it is cached."""
    if node.id not in upstream.keyed:
        return False
    service = node.id if node.contract.ready else upstream.service_prepared_by(node)
    return service is not None and bool(evidence.order.nodes[service].contract.sources)


def faults_of(
    evidence: Evidence,
    upstream: Upstream,
    declarations: Declarations,
    foreign_writes: ForeignWrites,
    inputs: Mapping[str, Sequence[Listed]],
) -> list[Faults]:
    faults = []
    for number, node in enumerate(evidence.traced):
        foreign = foreign_writes.of(number, inputs.get(node.id, ()))
        undeclared = Undeclared()
        if is_cached(node):
            undeclared = declarations.of(number)
            reported = {evidence.places.shown(one) for paths in foreign.values() for one in paths}
            undeclared.outputs = [one for one in undeclared.outputs if one not in reported]
            undeclared.removed = [one for one in undeclared.removed if one not in reported]
        elif _serves_cached_nodes(node, evidence, upstream):
            undeclared = declarations.of_a_service(number)
        faults.append(Faults(number, node, undeclared, foreign))
    return sorted(faults, key=lambda one: one.node.id)
