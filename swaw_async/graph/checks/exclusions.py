"""Finds the compositions that hold both ends of an excluding edge.

Asking networkx for each node's descendants would take quadratic time on a long chain. Instead each
excluding edge gets a bit for each end, and the bits flow once from the leaves up composing edges.
The first node at which an edge's bits meet has a smallest composition that holds both ends.
"""

from collections.abc import Iterator, Sequence

from swaw_async.graph.checks import walks
from swaw_async.graph.checks.edges import COMPOSING, MUST_AVOID, MUST_INCLUDE, ROLE, TypedEdge
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.verbs import EXCLUSION_CODES

# One pass takes this many excluding edges, which bounds the memory at 1 KiB a node.
_BATCH = 4096
# Once tracing has looked at this many edges, findings name only the ends of each chain.
_TRACING_WORK = 500_000
# A contract binds its own atom's composition and no larger one, so it gets a vertex of its own,
# which leads to the atom and which nothing leads to. No id holds this character.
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
    links += [e._replace(source=_CONTRACT + e.source) for e in contracts if e.verb == MUST_INCLUDE]
    return find_exclusions(links, excluding)


def find_exclusions(links: Sequence[TypedEdge], excluding: Sequence[TypedEdge]) -> list[Problem]:
    """The finding for each excluding edge, in order. Messages leave out links without a verb."""
    if not excluding:
        return []
    search = _ExclusionSearch(links, excluding)
    batches = (excluding[start : start + _BATCH] for start in range(0, len(excluding), _BATCH))
    return [finding for batch in batches for finding in search.check(batch)]


class _ExclusionSearch:
    def __init__(self, links: Sequence[TypedEdge], excluding: Sequence[TypedEdge]) -> None:
        self._leaving = walks.outgoing(links)
        for end in walks.outgoing(excluding):
            self._leaving.setdefault(end, [])
        self._components = walks.components_leaves_first(self._leaving)
        # Contracts go last, so that one is blamed only for what plain edges do not cause.
        self._components.sort(key=lambda nodes: nodes[0].startswith(_CONTRACT))
        self._work_left = _TRACING_WORK

    def check(self, batch: Sequence[TypedEdge]) -> Iterator[Problem]:
        # The low `width` bits stand for the edges' sources, and the high ones for their targets.
        held = dict.fromkeys(self._leaving, 0)
        width = len(batch)
        for index, edge in enumerate(batch):
            source = _CONTRACT + edge.source if edge.verb == MUST_AVOID else edge.source
            held[source] |= 1 << index
            held[edge.target] |= 1 << (width + index)
        holders = self._spread(held, width)
        for index, edge in enumerate(batch):
            is_mutual = edge.verb != MUST_AVOID
            if index not in holders:
                if is_mutual:
                    yield _held_apart(_with_ids(edge))
            elif is_mutual and edge.source == edge.target:
                message = f"{_id_of(edge.source)} excludes itself; remove it from its {edge.verb}"
                yield _with_ids(edge).problem(EXCLUSION_CODES[edge.verb], message)
            else:
                holder = holders[index]
                chains = [self._trace(holder, edge.target, held, 1 << (width + index))]
                if is_mutual:
                    chains.insert(0, self._trace(holder, edge.source, held, 1 << index))
                yield _held_together(_with_ids(edge), _id_of(holder), chains)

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
            return f"{_id_of(end)} itself"
        if self._work_left <= 0:
            return f"{_id_of(holder)} ... {_id_of(end)}"
        chain, work = walks.shortest_chain(self._leaving, holder, end, lambda one: held[one] & bit)
        self._work_left -= work
        shown = [_with_ids(edge) for edge in chain if edge.verb]
        return walks.describe_chain(shown) if shown else f"{_id_of(holder)} itself"


def _id_of(vertex: str) -> str:
    return vertex.removeprefix(_CONTRACT).partition(ROLE)[0]


def _with_ids(edge: TypedEdge) -> TypedEdge:
    return edge._replace(source=_id_of(edge.source), target=_id_of(edge.target))


def _held_together(edge: TypedEdge, holder: str, chains: Sequence[str]) -> Problem:
    if edge.verb == MUST_AVOID:
        cause = f"{edge.describe_exclusion()}, but its composition holds it"
    else:
        cause = f"{edge.describe_exclusion()}, but the composition of {holder} holds both"
    message = f"{cause}: {', and '.join(chains)}; remove one of these edges"
    nodes = tuple(dict.fromkeys((edge.source, edge.target, holder)))
    return Problem(EXCLUSION_CODES.get(edge.verb, "conflict"), message, nodes, edge.file, edge.line)


def _held_apart(edge: TypedEdge) -> Problem:
    cause = "no composition holds both, but they cannot be used together"
    message = f"{edge.describe_exclusion()}; {cause}"
    is_conflict = edge.verb == "conflicts"
    return edge.problem(EXCLUSION_CODES[edge.verb], message, "note" if is_conflict else "warning")
