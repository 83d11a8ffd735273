"""Finds the compositions that hold both ends of an excluding edge.

Building every composition would take quadratic time on a long chain. Instead each excluding edge
gets two bits, one for each end, and the bits flow once from the leaves up the composing edges.
The first node at which an edge's bits meet has a smallest composition that holds both ends.
"""

from collections.abc import Iterator, Sequence

from swaw_async.graph.checks.edges import (
    COMPOSING,
    MUST_AVOID,
    MUST_INCLUDE,
    ROLE,
    TypedEdge,
    describe_chain,
    describe_exclusion,
)
from swaw_async.graph.checks.walks import components_leaves_first, outgoing, shortest_chain
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.verbs import EXCLUSION_CODES

# Excluding edges in one pass: bounds the memory at 1 KiB a node.
_BATCH = 4096
# Edges to look at while tracing chains; findings after that name only the ends of each chain.
_TRACING_WORK = 500_000
# A contract binds its own atom's composition and no larger one, so it hangs on a node of its own,
# above the atom, that nothing leads to. No id holds this character.
_CONTRACT = "\0"


def check_exclusions(edges: Sequence[TypedEdge], contracts: Sequence[TypedEdge]) -> list[Problem]:
    """One finding for each excluding pair, and for each `must-avoid` that is broken."""
    pairs: dict[tuple[str, ...], TypedEdge] = {}
    for edge in edges:
        if edge.verb in EXCLUSION_CODES:
            pairs.setdefault((edge.verb, *sorted((edge.source, edge.target))), edge)
    excluding = [*pairs.values(), *(edge for edge in contracts if edge.verb == MUST_AVOID)]
    if not excluding:
        return []
    links = [edge for edge in edges if edge.verb in COMPOSING]
    for owner in dict.fromkeys(edge.source for edge in contracts):
        links.append(TypedEdge(_CONTRACT + owner, "", owner))
    for edge in contracts:
        if edge.verb == MUST_INCLUDE:
            links.append(edge._replace(source=_CONTRACT + edge.source))
    return find_exclusions(links, excluding)


def find_exclusions(links: Sequence[TypedEdge], excluding: Sequence[TypedEdge]) -> list[Problem]:
    """The findings of the excluding edges, in their order. No chain shows a link without a verb."""
    if not excluding:
        return []
    compositions = _Compositions(links, excluding)
    batches = (excluding[start : start + _BATCH] for start in range(0, len(excluding), _BATCH))
    return [finding for batch in batches for finding in compositions.check(batch)]


class _Compositions:
    def __init__(self, links: Sequence[TypedEdge], excluding: Sequence[TypedEdge]) -> None:
        self._leaving = outgoing(links)
        for edge in excluding:
            self._leaving.setdefault(edge.source, [])
            self._leaving.setdefault(edge.target, [])
        # A stable sort: a meeting is blamed on a contract only when plain edges do not cause it.
        self._components = sorted(
            components_leaves_first(self._leaving), key=lambda nodes: nodes[0][:1] == _CONTRACT
        )
        self._work_left = _TRACING_WORK

    def check(self, batch: Sequence[TypedEdge]) -> Iterator[Problem]:
        held = dict.fromkeys(self._leaving, 0)
        width = len(batch)
        for index, edge in enumerate(batch):
            held[_CONTRACT + edge.source if edge.verb == MUST_AVOID else edge.source] |= 1 << index
            held[edge.target] |= 1 << (width + index)
        holders = self._spread(held, width)
        for index, edge in enumerate(batch):
            if index not in holders:
                if edge.verb != MUST_AVOID:
                    yield _apart(_plain(edge))
                continue
            if edge.source == edge.target and edge.verb != MUST_AVOID:
                message = f"{_name(edge.source)} excludes itself; remove it from its {edge.verb}"
                yield _plain(edge).problem(EXCLUSION_CODES[edge.verb], message)
                continue
            holder = holders[index]
            chains = [self._trace(holder, edge.target, held, 1 << (width + index))]
            if edge.verb != MUST_AVOID:
                chains.insert(0, self._trace(holder, edge.source, held, 1 << index))
            yield _together(_plain(edge), _name(holder), chains)

    def _spread(self, held: dict[str, int], width: int) -> dict[int, str]:
        """Gives each node the bits of all it reaches. Returns where each edge's bits first met."""
        holders: dict[int, str] = {}
        unmet = (1 << width) - 1
        for component in self._components:
            bits = 0
            for node in component:
                bits |= held[node]
                for link in self._leaving[node]:
                    bits |= held[link.target]
            for node in component:
                held[node] = bits
            met = bits & (bits >> width) & unmet
            unmet ^= met
            while met:
                index = met.bit_length() - 1
                holders[index] = component[0]
                met ^= 1 << index
        return holders

    def _trace(self, holder: str, end: str, held: dict[str, int], bit: int) -> str:
        if holder.removeprefix(_CONTRACT) == end:
            return f"{_name(end)} itself"
        if self._work_left <= 0:
            return f"{_name(holder)} ... {_name(end)}"
        chain, work = shortest_chain(self._leaving, holder, end, lambda node: held[node] & bit)
        self._work_left -= work
        shown = [_plain(edge) for edge in chain if edge.verb]
        return describe_chain(shown) if shown else f"{_name(holder)} itself"


def _name(vertex: str) -> str:
    return vertex.removeprefix(_CONTRACT).partition(ROLE)[0]


def _plain(edge: TypedEdge) -> TypedEdge:
    return edge._replace(source=_name(edge.source), target=_name(edge.target))


def _together(edge: TypedEdge, holder: str, chains: Sequence[str]) -> Problem:
    if edge.verb == MUST_AVOID:
        cause = f"{describe_exclusion(edge)}, but its composition holds it"
    else:
        cause = f"{describe_exclusion(edge)}, but the composition of {holder} holds both"
    message = f"{cause}: {', and '.join(chains)}; remove one of these edges"
    nodes = tuple(dict.fromkeys((edge.source, edge.target, holder)))
    return Problem(EXCLUSION_CODES.get(edge.verb, "conflict"), message, nodes, edge.file, edge.line)


def _apart(edge: TypedEdge) -> Problem:
    message = (
        f"{describe_exclusion(edge)}; no composition holds both, but they cannot be used together"
    )
    is_conflict = edge.verb == "conflicts"
    return edge.problem(EXCLUSION_CODES[edge.verb], message, "note" if is_conflict else "warning")
