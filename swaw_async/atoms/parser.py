"""The `.prime` language: from text to declarations and syntax errors."""

import textwrap
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from swaw_async.atoms import grammar
from swaw_async.atoms.atom import holds_references
from swaw_async.atoms.ids import id_fault
from swaw_async.atoms.lists import Item, Piece, find_items, holds_only_values
from swaw_async.atoms.successor import describe_header
from swaw_async.atoms.values import MAX_NESTING, TOO_DEEP, Items, Place, Table, Text, Value
from swaw_async.protocol.errors import Problem, Refusal, quoted

# Finding an error may take a pass over the rest of the file.
MAX_ERRORS = 20
_OPEN_COMMENT = "this comment is never closed; end it with */"
_OPEN_QUOTE = 'this quote is never closed; put the whole value between """ and """'
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"'}
_CLOSERS = {"(": ")]", "[": "])", "{": "}"}  # `(0, 1]` is an interval.
# The keys that lead to a value from its atom. Each list on the way adds an empty one.
_Keys = tuple[str, ...]


class Declaration(NamedTuple):
    place: Place
    kind: str
    name: str
    body: Table


class BrokenText(NamedTuple):
    """A stretch of text with a syntax error, and the ids that it seems to declare."""

    error: Problem
    ids: list[str]


Parsed = tuple[list[Declaration], list[BrokenText]]


def parse(text: str) -> Parsed:
    return _PrimeParser(text.replace("\r\n", "\n").replace("\r", "\n")).read_file()


class _PrimeParser:
    """Parses one text. A `_read` method takes an offset, and returns a value and where it ends."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def read_file(self) -> Parsed:
        declarations: list[Declaration] = []
        broken: list[BrokenText] = []
        at = 0
        while at < len(self._text):
            try:
                if (at := self._skip(at, commas=True)) < len(self._text):
                    declaration, at = self._read_declaration(at)
                    declarations.append(declaration)
            except Refusal as refusal:
                error = refusal.problems[0]
                # What follows a comment that is never closed may be meant as part of it.
                is_last = len(broken) + 1 == MAX_ERRORS or error.message == _OPEN_COMMENT
                if foreign := grammar.successor_header(self._text, at):
                    at = foreign.start("header")  # Its decorators are not an atom of their own.
                ids, at = skim(self._text, at, to_the_end=is_last)
                if is_last:
                    error = replace(error, message=f"{error.message} (the rest is not checked)")
                broken.append(BrokenText(error, ids))
        return declarations, broken

    def _place(self, at: int) -> Place:
        line = bisect_right(self._line_starts, at)
        return Place(line, at - self._line_starts[line - 1] + 1)

    def _error(self, at: int, message: str) -> Refusal:
        return self._place(at).refusal(message)

    def _skip(self, at: int, *, commas: bool = False) -> int:
        gap = (grammar.gap_or_commas if commas else grammar.gap)(self._text, at)
        at = gap.end() if gap else at
        if self._text.startswith("/*", at):
            raise self._error(at, _OPEN_COMMENT)
        return at

    def _expected(self, what: str, at: int, step: str) -> Refusal:
        found = self._text[at : at + 30].partition("\n")[0]
        shown = quoted(found) if found else "the end of the file"
        return self._error(at, f"expected {what}, but found {shown}; {step}")

    def _read_declaration(self, at: int) -> tuple[Declaration, int]:
        if foreign := grammar.successor_header(self._text, at):
            raise self._error(foreign.start("header"), describe_header(foreign["header"]))
        step = "write an atom as kind Name { key: value }"
        if not (header := grammar.header(self._text, at)):
            raise self._expected("an atom", at, step)
        brace = self._skip(header.end())
        if not self._text.startswith("{", brace):
            raise self._expected("'{'", brace, step)
        body, end = self._read_table(brace, ())
        return Declaration(self._place(at), header[1], header[2] or "", body), end

    def _read_table(self, start: int, keys: _Keys) -> tuple[Table, int]:
        text = self._text
        fields = []
        at = self._skip(start + 1, commas=True)
        while not text.startswith("}", at):
            if at == len(text):
                raise self._error(start, "this '{' is never closed; add the '}'")
            if not (key := grammar.key(text, at)):
                step = "use a plain colon, and put a list in [ ] and text with commas in quotes"
                raise self._expected("key: value or '}'", at, step)
            name = key[1] or _unescaped(key[2])
            begin = self._skip(key.end())
            # Reading the next line's field as this one's raw text would lose an edge unseen.
            is_next_field = "\n" in text[key.end() : begin] and grammar.next_key(text, begin)
            if is_next_field or begin == len(text) or text[begin] in ",]}":
                raise self._error(at, f"{quoted(name)} has no value; add one or remove the key")
            value, at = self._read_value(begin, (*keys, name), key_at=at)
            fields.append((name, value))
            at = self._skip(at, commas=True)
        return Table(self._place(start), fields), at + 1

    def _read_items(self, start: int, keys: _Keys) -> tuple[Items, int]:
        pieces: list[Piece] = []
        inner_keys = (*keys, "")
        at = self._skip(start + 1, commas=True)
        while not self._text.startswith("]", at):
            if at == len(self._text) or self._text[at] == "}":
                raise self._error(start, "this '[' is never closed; add the ']'")
            value, end = self._read_value(at, inner_keys, key_at=None)
            pieces.append(Piece(value, at, end))
            at = self._skip(end, commas=True)
        if holds_references(keys) or holds_only_values(pieces):
            return Items(self._place(start), self._values_of(Item(pieces, is_row=True))), at + 1
        values: list[Value] = []
        levels: list[int] = []
        for item in find_items(self._text, start, at, pieces, is_body=keys == ("body",)):
            found = self._values_of(item)
            values += found
            levels += [item.level] * len(found)
        return Items(self._place(start), values, tuple(levels)), at + 1

    def _values_of(self, item: Item) -> list[Value]:
        if item.is_row:
            return [value for piece in item.pieces for value in self._split_row(*piece)]
        first, last = item.pieces[0], item.pieces[-1]
        if first is last:
            return [first.value]
        written = self._text[first.start : last.end].rstrip()
        return [Text(first.value.place, written, is_quoted=False)]

    def _split_row(self, value: Value, at: int, end: int) -> Sequence[Value]:
        """Splits `"a" b` or `a @t/b` into items. Prose or code, such as `4 px`, stays one item."""
        if not isinstance(value, Text) or value.is_quoted or not grammar.has_space(value.text):
            return [value]
        row: list[Text] = []
        while at < end:
            if not (item := grammar.row_item(self._text, at, end)):
                return [value]
            row.append(Text(self._place(at), item[2] or _unescaped(item[1]), not item[2]))
            at = item.end()
        is_word = [not one.is_quoted and one.text[0] != "@" for one in row]
        is_prose = is_word[0] and (True, True) in pairwise(is_word)
        return [value] if is_prose else row

    def _read_value(self, at: int, keys: _Keys, key_at: int | None) -> tuple[Value, int]:
        """Reads a value of any sort. `key_at` is where its key begins, or None in a list."""
        text = self._text
        if simple := grammar.simple_value(text, at):
            return Text(self._place(at), simple[2] or simple[1], not simple[2]), simple.end()
        if text[at] == '"':
            content, end = self._read_string(at)
            if self._ends(end, key_at):
                return Text(self._place(at), content), end
            if text.find("\n", at, end) >= 0:
                step = 'close it, or escape the quotes inside it as \\"'
                line = self._place(end).line
                raise self._error(at, f"this string runs into other text on line {line}; {step}")
            return self._read_raw(at, end, up_to_field=key_at is not None)
        if text[at] in "[{":
            return self._read_bracketed(at, keys, key_at)
        if word := grammar.word(text, at):
            if self._ends_word(at, word.end(), key_at):
                return Text(self._place(at), word[0], is_quoted=False), word.end()
        elif block := grammar.block_start(text, at):
            return self._read_block(at, block.end(), at if key_at is None else key_at)
        return self._read_raw(at, at)

    def _ends(self, end: int, key_at: int | None) -> bool:
        """Whether a string, a reference or a bracket that closes at `end` is the whole value."""
        if key_at is None:
            return bool(grammar.ends_item(self._text, end))
        return bool(grammar.ends_field(self._text, end) or grammar.tight_field(self._text, end))

    def _ends_word(self, at: int, end: int, key_at: int | None) -> bool:
        text = self._text
        if text[at] == "@":
            return self._ends(end, key_at)
        if text.startswith("/", end):  # `src/*` is no comment.
            return False
        ends_word = grammar.ends_word_item if key_at is None else grammar.ends_field
        if ends_word(text, end):
            return True
        if grammar.literal(text, at, end):
            is_in_a_row = key_at is None and bool(grammar.next_literal(text, end))
            return is_in_a_row or self._ends(end, key_at)
        # `a:x b:y` is two fields; `a: use b:hover` is one.
        return key_at is not None and text[at - 1] == ":" and self._ends(end, key_at)

    def _read_bracketed(self, at: int, keys: _Keys, key_at: int | None) -> tuple[Value, int]:
        """Reads a list, an object, or raw text that begins like one. Nothing is read twice."""
        text = self._text
        if len(keys) >= MAX_NESTING:
            raise self._error(at, TOO_DEEP)
        is_list = text[at] == "["
        lookalike = (grammar.interval if is_list else grammar.placeholder)(text, at)
        if lookalike and (is_list or not self._ends(lookalike.end(), key_at)):
            return self._read_raw(at, lookalike.end(), up_to_field=key_at is not None)
        read = self._read_items if is_list else self._read_table
        value, end = read(at, keys)
        if grammar.continues_type(text, end) or self._runs_on(at, end, key_at):
            return self._read_raw(at, end, up_to_field=key_at is not None)
        return value, end

    def _runs_on(self, at: int, end: int, key_at: int | None) -> bool:
        """Whether brackets only begin a text, as in `[x] then y`."""
        # After several lines, or next to an edge, such a tail is a mistake and must be reported.
        text = self._text
        if key_at is None or self._ends(end, key_at) or text.find("\n", at, end) >= 0:
            return False
        is_field = grammar.key(text, end) or grammar.lacks_colon(text, end)
        return not (is_field or grammar.reserved_key(text, key_at))

    def _read_string(self, at: int) -> tuple[str, int]:
        if self._text.startswith('"""', at):
            if found := grammar.long_string(self._text, at):
                return _dedented(found[1]), found.end()
            raise self._error(at, 'this text is never closed; end it with """')
        if found := grammar.string(self._text, at):
            return _unescaped(found[1]), found.end()
        raise self._error(at, "this string is never closed; end it with a quote")

    def _read_block(self, start: int, first_line: int, key_at: int) -> tuple[Text, int]:
        """Reads the text after a `|`: the lines that are indented more than that of the key."""
        text = self._text
        end = first_line
        key_line = grammar.line(text, text.rfind("\n", 0, key_at) + 1)
        margin = len(key_line[1].expandtabs(4)) if key_line else 0
        while end < len(text) and (line := grammar.line(text, end)):
            if line[2] and len(line[1].expandtabs(4)) <= margin:
                break
            end = line.end()
        return Text(self._place(start), _dedented(text[first_line:end])), end

    def _read_raw(self, start: int, at: int, *, up_to_field: bool = False) -> tuple[Text, int]:
        """Reads bare text, up to a newline, comma, comment or closer that is not nested in it."""
        text = self._text
        opened: list[int] = []
        find_mark = grammar.raw_mark_or_field if up_to_field else grammar.raw_mark
        while mark := find_mark(text, at):
            sign, where, at = mark[0], mark.start(), mark.end()
            if sign == '"' and opened:  # Only inside brackets may a string span lines.
                _, at = self._read_string(where)
            elif sign == '"':
                if not (string := grammar.line_string(text, where)):
                    raise self._error(where, _OPEN_QUOTE)
                at = string.end()
            elif sign in _CLOSERS:
                if len(opened) >= MAX_NESTING:
                    raise self._error(where, TOO_DEEP)
                opened.append(where)
            elif opened and sign in ")]}":
                if sign not in _CLOSERS[text[opened[-1]]]:
                    break
                opened.pop()
            elif opened and sign[0] == "/":
                at = self._skip(where)
            elif not opened and sign[0] not in ")<":
                break
        if opened:
            message = f"this '{text[opened[-1]]}' is never closed; close it or quote the text"
            raise self._error(opened[-1], message)
        end = mark.start() if mark else len(text)
        return Text(self._place(start), text[start:end].rstrip(), is_quoted=False), end


def _unescaped(text: str) -> str:
    return grammar.escape(lambda found: _ESCAPES[found[1]], text) if "\\" in text else text


def _dedented(text: str) -> str:
    return textwrap.dedent(text).strip("\n") if "\n" in text else text


def skim(text: str, start: int = 0, *, to_the_end: bool = False) -> tuple[list[str], int]:
    """The ids that a broken atom seems to declare, and the offset of the next atom.

    That is a `kind Name {` at the very start of a line, outside strings and comments.
    """
    ids: list[str] = []
    absent: set[str] = set()  # The rest of the text is searched only once for a missing closer.
    at, end = start, len(text)
    depth = 0
    while token := grammar.skim_token(text, at):
        at = token.end()
        if token["header"]:
            if token.start() > start and not to_the_end:
                end = token.start()
                break
            depth = 1
        elif token["id"]:
            if depth <= 1:
                ids.append(token["id"])
        elif token["long"]:
            closer = "*/" if token[0] == "/*" else '"""'
            if closer not in absent and (found := text.find(closer, at)) >= 0:
                at = found + len(closer)
            else:
                absent.add(closer)
        elif token[0] in ("{", "}"):
            depth += 1 if token[0] == "{" else -1
    # A lost quote or brace can hide whole atoms from the walk above.
    ids += grammar.leading_ids(text, start, end)
    return [one for one in dict.fromkeys(ids) if not id_fault(one)], end
