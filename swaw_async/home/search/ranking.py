"""Ranks nodes for a query: exact names first, and then by BM25 over several fields."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from swaw_async.home.search.candidates import with_every_term, with_some_terms
from swaw_async.home.search.index import SERIAL_BITS, BodyCounts, IndexEntry, SearchIndex
from swaw_async.home.search.terms import (
    beginnings_among,
    plain_words,
    query_terms,
    text_terms,
)
from swaw_async.protocol.names import id_fault

CANDIDATES = 200
# BM25's usual constants: how soon repeats of a word stop counting, and how much length does.
_SATURATION, _LENGTH_EFFECT = 1.2, 0.75
# What a word counts for in each place, beside one in a help text of the usual length.
_IN_NAME, _IN_PATH, _IN_SUMMARY, _AS_A_BEGINNING = 5.0, 4.0, 3.0, 0.5
# A term with this many matches is simply common, and the rest are not counted.
_COMMON = 20_000
# Beside a best match that has every word, one that lacks some needs this share of its score.
_LEAST_SHARE = 0.5


class Ranked(NamedTuple):
    entries: list[IndexEntry]
    has_every_word: bool


class _Scored(NamedTuple):
    """`name_match` is 3 for the whole name, 2 for other forms of its words, 1 for a part of it."""

    entry: IndexEntry
    number: int
    name_match: int
    score: float
    has_every_word: bool


def rank(index: SearchIndex, text: str, limit: int) -> Ranked:
    terms = query_terms(text)
    cap = max(limit, CANDIDATES)
    if not terms:
        return Ranked([], True)
    rarity = _rarity(index, terms)
    as_id = text.strip().lower().removesuffix("/")
    named = None if id_fault(as_id) else index.number_of(as_id)
    # A word that no node has rules none out.
    numbers = with_every_term(index, list(rarity), cap) if rarity else []
    has_every_word = bool(named or (numbers and len(rarity) == len(terms)))
    numbers += [named] if named else []
    numbers += with_some_terms(index, rarity, cap) if len(rarity) > 1 else []
    scorer = _Scorer(text, terms, rarity, index.usual_body_length())
    found = [scorer.score(*row) for row in index.heads(set(numbers))]
    found.sort(
        key=lambda one: (
            one.number != named,
            -one.name_match,
            -one.score,
            one.number >> SERIAL_BITS,
            one.entry.id,
        )
    )
    if found and found[0].has_every_word:
        least = found[0].score * _LEAST_SHARE
        found = [one for one in found if one.has_every_word or one.score >= least]
    return Ranked([one.entry for one in found[:limit]], has_every_word)


def _rarity(index: SearchIndex, terms: list[str]) -> dict[str, float]:
    """BM25's inverse document frequency, of each term that some node has."""
    size = index.state()[0]
    counts = {term: index.count(term, _COMMON) for term in terms}
    return {
        term: math.log(1 + (max(size, count) - count + 0.5) / (count + 0.5))
        for term, count in counts.items()
        if count
    }


class _Scorer:
    def __init__(
        self, text: str, terms: list[str], rarity: Mapping[str, float], usual_length: float
    ) -> None:
        self._words, self._terms = plain_words(text), set(terms)
        self._rarity, self._usual_length = rarity, usual_length

    def score(self, number: int, entry: IndexEntry, body: BodyCounts) -> _Scored:
        parents, _, name = entry.id.rpartition("/")
        in_name, in_path = set(text_terms(name)), set(text_terms(parents))
        in_summary = text_terms(entry.summaries)
        lacking = self._rarity.keys() - in_name - in_path - set(in_summary)
        words = plain_words(f"{entry.id} {entry.summaries}") if lacking else ()
        begun = beginnings_among(lacking, words)
        length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * body.length / self._usual_length
        score, matched = 0.0, 0
        for term, rarity in self._rarity.items():
            in_head = (
                _IN_NAME * (term in in_name)
                + _IN_PATH * (term in in_path)
                + _IN_SUMMARY * in_summary.count(term)
                + _AS_A_BEGINNING * (term in begun)
            )
            weight = in_head + body.count_of(term) / length
            score += rarity * weight / (weight + _SATURATION)
            matched += weight > 0
        name_match = (self._terms <= in_name) + (self._terms == in_name)
        if plain_words(name) == self._words:
            name_match = 3
        return _Scored(entry, number, name_match, score, matched == len(self._terms))
