"""Picks a bounded number of candidates from the search index, and ranks them."""

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

from swaw_async.home.search.index import SERIAL_BITS, IndexEntry, SearchIndex, terms_by_place
from swaw_async.home.search.terms import ANYWHERE, HEAD, ID, NAME, PLACES, query_terms
from swaw_async.protocol.names import id_fault

CANDIDATES = 200
_WEIGHTS = {NAME: 4.0, ID: 2.5, HEAD: 2.0, ANYWHERE: 1.0}
# A term with this many matches is simply common, and the rest are not counted.
_COMMON = 2000


class Ranked(NamedTuple):
    entries: list[IndexEntry]
    has_every_word: bool


def rank(index: SearchIndex, text: str, limit: int) -> Ranked:
    """The best nodes with every word, or if there is none, with some of the words."""
    terms = query_terms(text)
    cap = max(limit, CANDIDATES)
    if not terms:
        return Ranked([], True)
    as_id = text.strip().lower().removesuffix("/")
    named = None if id_fault(as_id) else index.number_of(as_id)
    numbers = set(_with_every_term(index, terms, cap))
    if named:
        numbers.add(named)
    if numbers:
        weights = dict.fromkeys(terms, 1.0)
        terms_of = dict.fromkeys(numbers, frozenset(terms))
    else:
        weights, terms_of = _with_some_terms(index, terms, cap)

    def order(row: tuple[int, IndexEntry]) -> tuple[object, ...]:
        number, entry = row
        places = terms_by_place(entry)
        score = 0.0
        for term, weight in weights.items():
            place = next((one for one in PLACES if term in places[one]), None)
            if place or term in terms_of[number]:
                # Having one more of the words counts for more than where they stand.
                score += weight * (4 + _WEIGHTS[place or ANYWHERE])
        tier = next((at for at, one in enumerate(PLACES) if places[one] >= weights.keys()), 3)
        return number != named, tier, -score, number >> SERIAL_BITS, entry.id

    best = heapq.nsmallest(limit, index.heads(terms_of), key=order)
    return Ranked([entry for _, entry in best], bool(numbers))


def _with_every_term(index: SearchIndex, terms: list[str], cap: int) -> list[int]:
    """Up to `cap` rows with all the terms. Those that have them in better places come first."""
    found: list[int] = []
    for place in (ANYWHERE, HEAD, ID, NAME):
        better = index.matching(place, terms, cap)
        found = list(dict.fromkeys(better + found))[:cap]
        if len(better) < cap:
            break
    return found


def _with_some_terms(
    index: SearchIndex, terms: list[str], cap: int
) -> tuple[dict[str, float], dict[int, frozenset[str]]]:
    """Each term's weight, higher for a rare one, and the terms that each candidate has."""
    matches = {term: index.matching(ANYWHERE, [term], _COMMON) for term in terms}
    counts = {term: len(rows) for term, rows in matches.items() if rows}
    weights = {term: math.log(1 + 4 * _COMMON / count) for term, count in counts.items()}
    terms_of: dict[int, set[str]] = defaultdict(set)
    for term in weights:
        for number in matches[term]:
            terms_of[number].add(term)
    favoured: list[int] = []
    rarest = sorted(weights, key=lambda term: -weights[term])
    # The lists of common terms were cut short, so what has several of them is asked for.
    for count in sorted({len(rarest), 2, 1}, reverse=True):
        if 0 < count <= len(rarest) and count < len(terms):
            for number in _with_every_term(index, rarest[:count], cap):
                terms_of[number].update(rarest[:count])
                favoured.append(number)
    scores = {one: sum(weights[term] for term in terms_of[one]) for one in (*favoured, *terms_of)}
    best = heapq.nlargest(cap, scores, key=scores.__getitem__)
    return weights, {number: frozenset(terms_of[number]) for number in best}
