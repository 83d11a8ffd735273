"""Picks the rows of the search index that are worth scoring. Their number is bounded."""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from swaw_async.home.search.index import SearchIndex
from swaw_async.home.search.terms import ANYWHERE, HEAD, ID, NAME

# Of a more common term, only so many rows are looked at.
_ROWS_PER_TERM = 2000


def with_every_term(index: SearchIndex, terms: list[str], cap: int) -> list[int]:
    """Up to `cap` rows with all the terms. Those that have them in better places come first."""
    found: list[int] = []
    for place in (ANYWHERE, HEAD, ID, NAME):
        better = index.matching(place, terms, cap)
        found = list(dict.fromkeys(better + found))[:cap]
        if len(better) < cap:
            break
    return found


def with_some_terms(index: SearchIndex, rarity: Mapping[str, float], cap: int) -> list[int]:
    """The rows with the most and the rarest terms. One in an id or a summary counts twice."""
    sums: dict[int, float] = defaultdict(float)
    for term, weight in rarity.items():
        for place in (ANYWHERE, HEAD):
            for number in index.matching(place, [term], _ROWS_PER_TERM):
                sums[number] += weight
    rarest = sorted(rarity, key=lambda term: -rarity[term])
    favoured: list[int] = []
    # The lists of common terms were cut short, so what has the rarest ones is asked for.
    for count in (2, 1):
        if count < len(rarest):
            favoured += with_every_term(index, rarest[:count], cap // 4)
    return [*favoured, *heapq.nlargest(cap, sums, key=sums.__getitem__)]
