"""Decides where the items of a `.prime` list begin and end, outside verbs and contracts.

The parser cuts a list at every comma and after every whole value. That is right for `[a, b]`, but
not for pseudocode, whose pieces are joined again here. A *run* is what stands on one line between
two commas, and a *phrase* is a run of several words.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from swaw_async.atoms import grammar
from swaw_async.atoms.values import MAX_NESTING, Text, Value

# Ordinary items are often two words, as in `dark mode`. Three or more read as a sentence.
_SENTENCE_WORDS = 3
_replace_strings = re.compile(r'"(?>[^"\\]++|\\.)*+"?', re.DOTALL).sub
_replace_innermost_brackets = re.compile(r"[(\[{][^][(){}]*+[)\]}]").subn
_replace_comments = re.compile(r"//[^\n]*+|/\*.*?\*/", re.DOTALL).sub
_control_word = re.compile(r"(?i)if|else|for|foreach|while|repeat|until|when|return").fullmatch
_operator = re.compile(r"[-=]>|→|←|<-|[:+-]?=").fullmatch
# Most abbreviations, such as HTML, are shorter than this.
_long_command = re.compile(r"[A-Z]{5,}+ [a-z\d]").match


class Piece(NamedTuple):
    """A value as the parser cut it, with its offsets in the text."""

    value: Value
    start: int
    end: int


class _Run:
    """The pieces between two commas on one line."""

    def __init__(self, text: str, pieces: list[Piece]) -> None:
        self.pieces = pieces
        self.is_values = holds_only_values(pieces)
        # Whole values alone are never pseudocode, so they count as no words.
        self.words = [] if self.is_values else _outer_words(text[pieces[0].start : pieces[-1].end])

    @property
    def is_phrase(self) -> bool:
        return len(self.words) > 1

    @property
    def is_sentence(self) -> bool:
        if self.is_phrase and _control_word(self.words[0]):
            return True
        return len(self.words) >= _SENTENCE_WORDS

    @property
    def has_bare_text(self) -> bool:
        return any(_is_bare(piece.value) for piece in self.pieces)

    @property
    def begins_with_data(self) -> bool:
        """Whether a string, a list, an object or a reference comes first."""
        first = self.pieces[0].value
        return not isinstance(first, Text) or first.is_quoted or first.text.startswith("@")

    @property
    def uses_an_atom(self) -> bool:
        return self.is_phrase and any(map(grammar.reference, self.words))

    @property
    def opens_a_block(self) -> bool:
        return bool(self.words) and self.words[-1].endswith(":")

    @property
    def is_surely_code(self) -> bool:
        if len(self.words) > _SENTENCE_WORDS and _long_command(" ".join(self.words[:2])):
            return True
        return self.uses_an_atom or (self.is_phrase and self.opens_a_block)

    @property
    def begins_a_statement(self) -> bool:
        """Whether, in a list that is known to be pseudocode, this can be an item's beginning."""
        if not self.is_phrase:
            return False
        if _control_word(self.words[0]) or self.words[0].isupper():
            return True
        return self.uses_an_atom or any(map(_operator, self.words))

    @property
    def is_strings_and_words(self) -> bool:
        """Whether it is like `"a" b`, where the quotes alone tell the items apart."""
        is_word = [word != '""' for word in self.words]
        return not (all(is_word) or self.uses_an_atom or (True, True) in pairwise(is_word))


class _Line(NamedTuple):
    runs: list[_Run]
    indent: int
    ends_in_comma: bool


class Item(NamedTuple):
    """The pieces of one item, or of a row of items, and how deep its line is nested."""

    pieces: list[Piece]
    is_row: bool
    level: int = 0


def holds_only_values(pieces: Sequence[Piece]) -> bool:
    """Whether there is no bare word among the pieces. Most lists are so, and need no grouping."""
    return all(_is_whole_value(piece.value) for piece in pieces)


def find_items(
    text: str, opening: int, closing: int, pieces: Sequence[Piece], *, is_body: bool
) -> Iterator[Item]:
    """Groups the pieces of the list whose brackets stand at `opening` and `closing`."""
    lines = list(_lines(text, closing, pieces))
    runs = [run for line in lines for run in line.runs]
    has_words = any(run.is_phrase or run.opens_a_block for run in runs)
    is_code = (is_body and has_words) or any(run.is_surely_code for run in runs)
    has_commas = any(line.ends_in_comma for line in lines)
    starts_below = "\n" in text[opening : pieces[0].start]
    if starts_below or (len(lines) > 1 and not has_commas):
        if is_code or (not has_commas and any(run.is_sentence for run in runs)):
            return _items_by_line(lines)
        return (Item(run.pieces, is_row=run.is_values) for run in runs)
    if is_code:
        return (item for line in lines for item in _statements(line))
    return (Item(run.pieces, is_row=run.is_values or run.is_strings_and_words) for run in runs)


def _items_by_line(lines: list[_Line]) -> Iterator[Item]:
    """One item for each line of pseudocode, nested beneath the last line that is indented less."""
    enclosing: list[int] = []
    for runs, indent, ends_in_comma in lines:
        while enclosing and enclosing[-1] >= indent:
            enclosing.pop()
        level = len(enclosing)
        is_code = level > 0 or any(run.is_phrase or run.opens_a_block for run in runs)
        if runs[0].has_bare_text and is_code:
            yield Item([piece for run in runs for piece in run.pieces], False, level)
        else:
            yield from (Item(run.pieces, run.is_values, level) for run in runs)
        if runs[-1].opens_a_block or (runs[0].has_bare_text and not ends_in_comma):
            enclosing.append(indent)


def _statements(line: _Line) -> list[Item]:
    """The items of pseudocode on the line of its `[`, where a comma may also part two of them."""
    items: list[Item] = []
    is_in_statement = False
    for run in line.runs:
        if is_in_statement and not (run.begins_a_statement or run.begins_with_data):
            items[-1].pieces.extend(run.pieces)
        else:
            items.append(Item(list(run.pieces), is_row=run.is_values))
            is_in_statement = run.begins_a_statement
    return items


def _lines(text: str, closing: int, pieces: Sequence[Piece]) -> Iterator[_Line]:
    runs: list[_Run] = []
    run: list[Piece] = []
    next_starts = [*(piece.start for piece in pieces[1:]), closing]
    for piece, next_start in zip(pieces, next_starts, strict=True):
        run.append(piece)
        has_comma = "," in _replace_comments("", text[piece.end : next_start])
        # The text after a `|` takes in the end of its last line.
        ends_line = next_start == closing or "\n" in text[piece.end - 1 : next_start]
        if has_comma or ends_line:
            runs.append(_Run(text, run))
            run = []
        if ends_line:
            yield _Line(runs, _indent_of(text, runs[0].pieces[0]), has_comma)
            runs = []


def _indent_of(text: str, piece: Piece) -> int:
    """The width of what precedes a piece on its line. Only leading tabs are widened."""
    before = piece.value.place.column - 1
    margin = grammar.margin(text, piece.start - before)
    leading = margin[0] if margin else ""
    return len(leading.expandtabs(4)) + before - len(leading)


def _is_bare(value: Value) -> bool:
    return isinstance(value, Text) and not value.is_quoted


def _is_whole_value(value: Value) -> bool:
    """Whether it is a string, a list, an object, a reference, a number or a boolean."""
    if not isinstance(value, Text) or value.is_quoted:
        return True
    return bool(grammar.reference(value.text) or grammar.literal(value.text))


def _outer_words(written: str) -> list[str]:
    """The words outside brackets. Each string counts as the word `""`."""
    outer = _replace_strings('""', written)
    for _ in range(MAX_NESTING):
        outer, count = _replace_innermost_brackets("", outer)
        if not count:
            break
    return outer.split()
