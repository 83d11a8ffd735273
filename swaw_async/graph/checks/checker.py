"""The one checker of typed edges, for skill maps and atom corpora alike."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from swaw_async.graph.checks import walks
from swaw_async.graph.checks.edges import ACYCLIC, FIX_THE_REFERENCE, TypedEdge
from swaw_async.graph.checks.exclusions import check_exclusions
from swaw_async.protocol.errors import Problem, Severity, did_you_mean
from swaw_async.protocol.verbs import kind_fault

_SHOWN_LOOP_STEPS = 100
# A suggestion compares a name with every id, so a graph gets this many comparisons in all.
_SUGGESTION_COMPARISONS = 10_000


def check_graph(
    kinds: Mapping[str, str | None],
    edges: Sequence[TypedEdge],
    *,
    kind_severity: Severity = "error",
    contracts: Sequence[TypedEdge] = (),
) -> list[Problem]:
    """Every finding in a graph whose nodes are the keys of `kinds`. Each edge leaves one of them.

    `edges` use the 14 verbs, and `contracts` use `must-include` and `must-avoid`.
    """
    edges, contracts = _without_repeats(edges), _without_repeats(contracts)
    findings = list(_missing_references(kinds, [*edges, *contracts]))
    edges = [edge for edge in edges if edge.target in kinds]
    contracts = [edge for edge in contracts if edge.target in kinds]
    findings += find_cycles(edges)
    for edge in edges:
        if fault := kind_fault(edge.verb, kinds[edge.source], kinds[edge.target]):
            message = f"{walks.describe_chain([edge])}: {fault}; change the verb or the kind"
            if kind_severity == "error":
                message += " (--kinds warn makes this a warning)"
            findings.append(edge.problem("kind-mismatch", message, kind_severity))
    return findings + check_exclusions(edges, contracts)


def _without_repeats(edges: Sequence[TypedEdge]) -> list[TypedEdge]:
    first: dict[tuple[str, str, str], TypedEdge] = {}
    for edge in edges:
        first.setdefault(edge[:3], edge)
    return list(first.values())


def _missing_references(known: Collection[str], edges: Sequence[TypedEdge]) -> Iterator[Problem]:
    comparisons = 0
    for edge in edges:
        if edge.target in known:
            continue
        step = FIX_THE_REFERENCE
        comparisons += len(known)
        if comparisons <= _SUGGESTION_COMPARISONS:
            step = did_you_mean(edge.target, (node for node in known if node != edge.source), step)
        yield edge.missing_target(step)


def find_cycles(edges: Sequence[TypedEdge]) -> Iterator[Problem]:
    """Each self-edge, and one loop for each group of nodes that all reach one another."""
    ordering = [edge for edge in edges if edge.verb in ACYCLIC]
    loops = [[edge] for edge in ordering if edge.source == edge.target]
    leaving = walks.outgoing(edge for edge in ordering if edge.source != edge.target)
    for group in walks.components_leaves_first(leaving):
        if len(group) > 1:
            loop, _ = walks.shortest_chain(leaving, group[0], group[0], set(group).__contains__)
            loops.append(loop)
    for loop in loops:
        chain = walks.describe_chain(loop, _SHOWN_LOOP_STEPS)
        message = f"these edges form a loop: {chain}; remove one of them"
        nodes = tuple(edge.source for edge in loop)
        yield Problem("cycle", message, nodes, loop[0].file, loop[0].line)
