"""The `.prime` language: from text to declarations and syntax errors."""

import textwrap
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from swaw_async.atoms import grammar
from swaw_async.atoms.recovery import skim
from swaw_async.atoms.values import MAX_NESTING, TOO_DEEP, Items, Place, Table, Text, Value
from swaw_async.protocol.errors import Problem, quoted

# Finding an error may take a pass over the rest of the file.
MAX_ERRORS = 20
_OPEN_COMMENT = "this comment is never closed; end it with */"
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"'}
_CLOSERS = {"(": ")]", "[": "])", "{": "}"}  # `(0, 1]` is an interval.


class Declaration(NamedTuple):
    place: Place
    kind: str
    name: str
    body: Table


class Broken(NamedTuple):
    """A stretch of text with a syntax error, and the ids that it seems to declare."""

    error: Problem
    ids: list[str]


class Parsed(NamedTuple):
    declarations: list[Declaration]
    broken: list[Broken]


def parse(text: str) -> Parsed:
    return _Parser(text.replace("\r\n", "\n").replace("\r", "\n")).read_file()


class _Fault(Exception):
    def __init__(self, offset: int, message: str) -> None:
        self.offset, self.message = offset, message


class _Parser:
    """Each `_read` method takes the offset of a value and returns it with the offset after it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def read_file(self) -> Parsed:
        declarations: list[Declaration] = []
        broken: list[Broken] = []
        at = 0
        while at < len(self._text):
            try:
                if (at := self._skip(at, commas=True)) < len(self._text):
                    declaration, at = self._read_declaration(at)
                    declarations.append(declaration)
            except _Fault as fault:
                error = self._place(fault.offset).problem(fault.message)
                # What follows a comment that is never closed may be meant as part of it.
                is_last = len(broken) + 1 == MAX_ERRORS or fault.message == _OPEN_COMMENT
                ids, at = skim(self._text, at, to_the_end=is_last)
                if is_last:
                    error = replace(error, message=f"{error.message} (the rest is not checked)")
                broken.append(Broken(error, ids))
        return Parsed(declarations, broken)

    def _place(self, at: int) -> Place:
        line = bisect_right(self._line_starts, at)
        return Place(line, at - self._line_starts[line - 1] + 1)

    def _skip(self, at: int, *, commas: bool = False) -> int:
        gap = (grammar.gap_or_commas if commas else grammar.gap)(self._text, at)
        at = gap.end() if gap else at
        if self._text.startswith("/*", at):
            raise _Fault(at, _OPEN_COMMENT)
        return at

    def _expected(self, what: str, at: int, step: str) -> _Fault:
        found = self._text[at : at + 30].partition("\n")[0]
        shown = quoted(found) if found else "the end of the file"
        return _Fault(at, f"expected {what}, but found {shown}; {step}")

    def _read_declaration(self, at: int) -> tuple[Declaration, int]:
        step = "write an atom as kind Name { key: value }"
        header = grammar.header(self._text, at)
        if not header:
            raise self._expected("an atom", at, step)
        brace = self._skip(header.end())
        if not self._text.startswith("{", brace):
            raise self._expected("'{'", brace, step)
        body, end = self._read_table(brace, 1)
        return Declaration(self._place(at), header[1], header[2] or "", body), end

    def _read_table(self, start: int, depth: int) -> tuple[Table, int]:
        text, fields = self._text, []
        at = self._skip(start + 1, commas=True)
        while not text.startswith("}", at):
            if at == len(text):
                raise _Fault(start, "this '{' is never closed; add the '}'")
            key = grammar.key(text, at)
            if not key:
                step = "use a plain colon, and put a list in [ ] and text with commas in quotes"
                raise self._expected("key: value or '}'", at, step)
            name = key[1] or _unescaped(key[2])
            begin = self._skip(key.end())
            # Reading the next line's field as this one's raw text would lose an edge unseen.
            takes_next_field = text.find("\n", key.end(), begin) >= 0 and grammar.next_key(
                text, begin
            )
            if takes_next_field or text[begin : begin + 1] in ",]}":
                raise _Fault(at, f"{quoted(name)} has no value; add one or remove the key")
            value, at = self._read_value(begin, depth, key_at=at)
            fields.append((name, value))
            at = self._skip(at, commas=True)
        return Table(self._place(start), fields), at + 1

    def _read_items(self, start: int, depth: int) -> tuple[Items, int]:
        text, items = self._text, []
        at = self._skip(start + 1, commas=True)
        while not text.startswith("]", at):
            if text[at : at + 1] in "}":
                raise _Fault(start, "this '[' is never closed; add the ']'")
            value, end = self._read_value(at, depth, key_at=None)
            is_row = isinstance(value, Text) and not value.is_quoted and _has_space(value.text)
            items += (self._split_row(at, end) if is_row else None) or [value]
            at = self._skip(end, commas=True)
        return Items(self._place(start), items), at + 1

    def _split_row(self, at: int, end: int) -> list[Value] | None:
        """The items of `"a" b` or `a @t/b`. None for prose or code, such as `do it` or `4 px`."""
        row: list[Text] = []
        while at < end:
            if not (item := grammar.row_item(self._text, at, end)):
                return None
            row.append(Text(self._place(at), item[2] or _unescaped(item[1]), not item[2]))
            at = item.end()
        plain = [not one.is_quoted and one.text[0] != "@" for one in row]
        return None if plain[0] and any(map(all, pairwise(plain))) else [*row]

    def _read_value(self, at: int, depth: int, key_at: int | None) -> tuple[Value, int]:
        """`key_at` is where the value's key begins, or None in a list."""
        text = self._text
        if simple := grammar.simple_value(text, at):
            return Text(self._place(at), simple[2] or simple[1], not simple[2]), simple.end()
        first = text[at]
        if first == '"':
            content, end = self._read_string(at)
            if self._ends(end, key_at):
                return Text(self._place(at), content), end
            if text.find("\n", at, end) >= 0:
                step = 'close it, or escape the quotes inside it as \\"'
                last_line = self._place(end).line
                raise _Fault(at, f"this string runs into other text on line {last_line}; {step}")
            return self._read_raw(at, end, up_to_field=key_at is not None)
        if first in "[{":
            return self._read_bracketed(at, depth, key_at)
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
        if (grammar.ends_word_item if key_at is None else grammar.ends_field)(text, end):
            return True
        if grammar.literal(text, at, end):
            return self._ends(end, key_at) or bool(
                key_at is None and grammar.next_literal(text, end)
            )
        # `a:x b:y` is two fields; `a: use b:hover` is one.
        return key_at is not None and text[at - 1] == ":" and self._ends(end, key_at)

    def _read_bracketed(self, at: int, depth: int, key_at: int | None) -> tuple[Value, int]:
        """A list, an object, or raw text that begins like one. Nothing is read twice."""
        text, in_field = self._text, key_at is not None
        if depth >= MAX_NESTING:
            raise _Fault(at, TOO_DEEP)
        is_list = text[at] == "["
        lookalike = (grammar.interval if is_list else grammar.placeholder)(text, at)
        if lookalike and (is_list or not self._ends(lookalike.end(), key_at)):
            return self._read_raw(at, lookalike.end(), up_to_field=in_field)
        value, end = (self._read_items if is_list else self._read_table)(at, depth + 1)
        if grammar.continues_type(text, end) or self._runs_on(at, end, key_at):
            return self._read_raw(at, end, up_to_field=in_field)
        return value, end

    def _runs_on(self, at: int, end: int, key_at: int | None) -> bool:
        """`[x] then y` is text. Around an edge or after several lines, such a tail is a mistake."""
        text = self._text
        if key_at is None or self._ends(end, key_at) or text.find("\n", at, end) >= 0:
            return False
        is_field = grammar.key(text, end) or grammar.lacks_colon(text, end)
        return not (is_field or grammar.reserved_key(text, key_at))

    def _read_string(self, at: int) -> tuple[str, int]:
        if self._text.startswith('"""', at):
            if found := grammar.long_string(self._text, at):
                return _dedented(found[1]), found.end()
            raise _Fault(at, 'this text is never closed; end it with """')
        if found := grammar.string(self._text, at):
            return _unescaped(found[1]), found.end()
        raise _Fault(at, "this string is never closed; end it with a quote")

    def _read_block(self, start: int, first_line: int, key_at: int) -> tuple[Text, int]:
        """The lines that are indented more than the line of the key."""
        text, end = self._text, first_line
        key_line = grammar.line(text, text.rfind("\n", 0, key_at) + 1)
        margin = len(key_line[1].expandtabs(4)) if key_line else 0
        while end < len(text) and (line := grammar.line(text, end)):
            if line[2] and len(line[1].expandtabs(4)) <= margin:
                break
            end = line.end()
        return Text(self._place(start), _dedented(text[first_line:end])), end

    def _read_raw(self, start: int, at: int, *, up_to_field: bool = False) -> tuple[Text, int]:
        """Up to a newline, comma, comment or closing bracket outside all brackets and strings."""
        text = self._text
        opened: list[int] = []
        find_mark = grammar.raw_mark_or_field if up_to_field else grammar.raw_mark
        while mark := find_mark(text, at):
            sign, where, at = mark[0], mark.start(), mark.end()
            if sign == '"':
                at = self._skip_raw_string(where, may_span_lines=bool(opened))
            elif sign in _CLOSERS:
                if len(opened) >= MAX_NESTING:
                    raise _Fault(where, TOO_DEEP)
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
            sign = text[opened[-1]]
            raise _Fault(opened[-1], f"this '{sign}' is never closed; close it or quote the text")
        end = mark.start() if mark else len(text)
        return Text(self._place(start), text[start:end].rstrip(), is_quoted=False), end

    def _skip_raw_string(self, at: int, *, may_span_lines: bool) -> int:
        if may_span_lines:
            return self._read_string(at)[1]
        if found := grammar.line_string(self._text, at):
            return found.end()
        raise _Fault(at, 'this quote is never closed; put the whole value between """ and """')


def _has_space(text: str) -> bool:
    return " " in text or "\t" in text


def _unescaped(text: str) -> str:
    return grammar.escape(lambda found: _ESCAPES[found[1]], text) if "\\" in text else text


def _dedented(text: str) -> str:
    return textwrap.dedent(text).strip("\n") if "\n" in text else text
