"""Turns text into the terms that are indexed and searched for."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterable

# Where a term stands, each place within the next. A term is stored once for each, behind its
# letter, since a column filter would read all the matches of a common word.
NAME, ID, HEAD, ANYWHERE = "n", "i", "h", "a"
# These scripts use no spaces, so no tokenizer of FTS5 finds a word inside a sentence.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_RUN = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<![su])s)$")
_VERB_IN_ATE = re.compile(r"(?<=[a-z]{3}[^eo])at(?:e|es|ed|ing|ors?)$")
_NOUN_ENDING = re.compile(
    r"(?:(?<=[a-z]{5})e?ment(?:ation)?|(?<=[a-z]{3}[^eo])ation|(?<=[a-z]{4}[st])ion)$"
)
# `reviewer` and `processor`, but not `user` or `author`.
_DOER = re.compile(r"(?<=[a-z]{4})(?:er)+$|(?<=[a-z]{3}[st])or$")
_LETTERS = re.compile(r"[^\W\d_]{0,12}")
_DOUBLED = re.compile(r"(?<=[a-z]{2})([b-df-hj-np-tv-z])\1$")
_LONGEST_TERM = 64
# Questions are full of these and help texts are not, so they would pass for rare words.
_FILLERS = frozenset(
    """a about am an and any are as at be been but by can could did do does for from had has have
    how i if in into is it its me my of on or our please should so some that the their them then
    there these they this those to us was we were what when where which who why will with would
    you your""".split()  # noqa: SIM905
)
# Without their signs, these would be single letters.
_SPELT_OUT = {"c++": "cpp", "c#": "csharp", "f#": "fsharp"}
_LANGUAGE = re.compile(r"\b(?:c\+\+|[cf]#)")
_CONTRACTION = re.compile(r"(?<=[a-z])['’](?:s|m|d|t|re|ve|ll)\b")


def _runs(text: str) -> list[tuple[str, str]]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    text = _CONTRACTION.sub("", text.casefold())
    return _RUN.findall(_LANGUAGE.sub(lambda found: _SPELT_OUT[found[0]], text))


@functools.lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """Makes `tests` and `testing` one term, and `validate` and `validation`. It may be no word."""
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    if word.endswith(("ifier", "ifiers")):
        return word.removesuffix("s")[:-3] + "y"
    word = _ENDING.sub("", _VERB_IN_ATE.sub("ation", word.replace("ings", "ing")))
    return _DOUBLED.sub(r"\1", _DOER.sub("", _NOUN_ENDING.sub("", word)))


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def text_terms(text: str) -> list[str]:
    """Every term by which this text is found, as often as it stands there."""
    terms = []
    for unspaced, word in _runs(text):
        if word:
            terms.append(_stem(word[:_LONGEST_TERM]))
        else:
            terms += [*unspaced, *_pairs(unspaced)]
    return terms


def plain_words(text: str) -> list[str]:
    """The words with their endings, but without case, accents and punctuation."""
    return [unspaced or word for unspaced, word in _runs(text)]


def query_terms(text: str) -> list[str]:
    """A query's terms, each once. Fillers such as `the` count only if there is nothing else."""
    runs = _runs(text)
    meaningful = [run for run in runs if run[1] not in _FILLERS]
    terms = []
    for unspaced, word in meaningful or runs:
        if word:
            terms.append(_stem(word[:_LONGEST_TERM]))
        else:
            terms += _pairs(unspaced) if len(unspaced) > 1 else [unspaced]
    return list(dict.fromkeys(terms))


def beginnings(text: str) -> set[str]:
    """Terms by which `hello` finds `helloworld`. FTS5's prefix query would read every match."""
    return _beginnings(word for _, word in _runs(text))


def beginnings_among(terms: Collection[str], words: Iterable[str]) -> set[str]:
    """Those of the terms that are `beginnings` of these plain words, found more quickly."""
    starts = {term[:2] for term in terms}  # Stemming leaves the first two letters alone.
    return _beginnings(word for word in words if word[:2] in starts).intersection(terms)


def _beginnings(words: Iterable[str]) -> set[str]:
    leading = map(_LETTERS.match, words)
    return {term for letters in leading if letters for term in _beginnings_of(letters[0])}


@functools.lru_cache(maxsize=50_000)
def _beginnings_of(letters: str) -> tuple[str, ...]:
    return tuple(_stem(letters[:end]) for end in range(3, len(letters) + 1))
