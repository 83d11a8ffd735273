"""The `.prime` language: from text to declarations, or to the first syntax error."""

import re
import textwrap
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from swaw_async.atoms.values import MAX_NESTING, TOO_DEEP, Items, Place, Table, Text, Value
from swaw_async.protocol.errors import Problem, quoted

# Every repetition is possessive or bounded, so no pattern backtracks far.
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_STRING_BODY = r'(?:[^"\\]++|\\(?s:.))*+'
_LINE_STRING_BODY = r'(?:[^"\\\n]++|\\.)*+'
_KEY = rf'(?:([\w@$#%*.+-][\w@$#%*.+/?-]*+)|"({_LINE_STRING_BODY})")[^\S\n]*+'
_NEXT_KEY = rf'{_KEY}:(?=[\s"@\[{{])'  # Not `3:1` or `https://`.
_END = r"[\n,\]}]|//|/\*|\Z"

_gap = re.compile(rf"(?:\s++|{_COMMENT})*+").match
_gap_or_commas = re.compile(rf"(?:[\s,]++|{_COMMENT})*+").match
_header = re.compile(r"([\w-]++)(?:\s++([\w.-]++))?").match
_key = re.compile(rf"{_KEY}(?::|(?=\{{))").match
_next_key = re.compile(_NEXT_KEY).match
_string = re.compile(rf'"({_STRING_BODY})"').match
_line_string = re.compile(rf'"{_LINE_STRING_BODY}"').match
_long_string = re.compile(r'"""((?s:.*?))"""(?!")').match
_word = re.compile(r"@?[\w.+-]++(?:/[\w.+-]++)*+").match
_block_start = re.compile(r"\|[+-]?[^\S\n]*+(?://[^\n]*+)?\n").match
_line = re.compile(r"([^\S\n]*+)([^\n]*+)\n?").match
# What may follow a whole value on its line. Commas are optional, so the next item may.
_ends_field = re.compile(rf"[^\S\n]*+(?:{_END}|{_NEXT_KEY})").match
_ends_word_item = re.compile(rf"[^\S\n]*+(?:{_END})").match
_ends_item = re.compile(rf'[^\S\n]*+(?:{_END})|[^\S\n]++["@\[{{]').match
_continues_type = re.compile(r"\[\]|[^\S\n]*+(?:[|&?]|[-=]>)").match
_raw_mark = re.compile(r'[\n,()\[\]{}"]|(?<=\s)/[/*]|(?<=\w)<[\w ,.|<\[\]]{0,80}+>').search
_escape = re.compile(r'\\([nt\\"])').sub
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"'}
_CLOSERS = {"(": ")]", "[": "])", "{": "}"}  # `(0, 1]` is an interval.


class Declaration(NamedTuple):
    place: Place
    kind: str
    name: str
    body: Table


class Parsed(NamedTuple):
    """The declarations before the first error, and the text from the one that has it."""

    declarations: list[Declaration]
    error: Problem | None = None
    unread: str = ""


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
        at = 0
        try:
            while (at := self._skip(at, commas=True)) < len(self._text):
                declaration, at = self._read_declaration(at)
                declarations.append(declaration)
        except _Fault as fault:
            error = self._place(fault.offset).problem(fault.message)
            return Parsed(declarations, error, self._text[at:])
        return Parsed(declarations)

    def _place(self, at: int) -> Place:
        line = bisect_right(self._line_starts, at)
        return Place(line, at - self._line_starts[line - 1] + 1)

    def _skip(self, at: int, *, commas: bool = False) -> int:
        gap = (_gap_or_commas if commas else _gap)(self._text, at)
        at = gap.end() if gap else at
        if self._text.startswith("/*", at):
            raise _Fault(at, "this comment is never closed; end it with */")
        return at

    def _expected(self, what: str, at: int, step: str) -> _Fault:
        found = self._text[at : at + 30].partition("\n")[0]
        shown = quoted(found) if found else "the end of the file"
        return _Fault(at, f"expected {what}, but found {shown}; {step}")

    def _read_declaration(self, at: int) -> tuple[Declaration, int]:
        step = "write an atom as kind Name { key: value }"
        header = _header(self._text, at)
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
            key = _key(text, at)
            if not key:
                step = "use a plain colon, and put a list in [ ] and text with commas in quotes"
                raise self._expected("key: value or '}'", at, step)
            name = key[1] or _unescaped(key[2])
            begin = self._skip(key.end())
            # Reading the next line's field as this one's raw text would lose an edge unseen.
            takes_next_field = text.find("\n", key.end(), begin) >= 0 and _next_key(text, begin)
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
            value, at = self._read_value(at, depth, key_at=None)
            items.append(value)
            at = self._skip(at, commas=True)
        return Items(self._place(start), items), at + 1

    def _read_value(self, at: int, depth: int, key_at: int | None) -> tuple[Value, int]:
        """`key_at` is where the value's key begins, or None in a list."""
        text = self._text
        first = text[at]
        ends = _ends_item if key_at is None else _ends_field
        if first == '"':
            content, end = self._read_string(at)
            if ends(text, end):
                return Text(self._place(at), content), end
            if text.find("\n", at, end) >= 0:
                step = 'close it, or escape the quotes inside it as \\"'
                last_line = self._place(end).line
                raise _Fault(at, f"this string runs into other text on line {last_line}; {step}")
            return self._read_raw(at, end)
        if first in "[{":
            if depth >= MAX_NESTING:
                raise _Fault(at, TOO_DEEP)
            value, end = (self._read_items if first == "[" else self._read_table)(at, depth + 1)
            return self._read_raw(at, end) if _continues_type(text, end) else (value, end)
        if word := _word(text, at):
            if key_at is None and first != "@":
                ends = _ends_word_item
            is_path = first != "@" and text.startswith("/", word.end())  # `src/*` is no comment.
            if not is_path and ends(text, word.end()):
                return Text(self._place(at), word[0], is_quoted=False), word.end()
        elif block := _block_start(text, at):
            return self._read_block(at, block.end(), at if key_at is None else key_at)
        return self._read_raw(at, at)

    def _read_string(self, at: int) -> tuple[str, int]:
        if self._text.startswith('"""', at):
            if found := _long_string(self._text, at):
                return _dedented(found[1]), found.end()
            raise _Fault(at, 'this text is never closed; end it with """')
        if found := _string(self._text, at):
            return _unescaped(found[1]), found.end()
        raise _Fault(at, "this string is never closed; end it with a quote")

    def _read_block(self, start: int, first_line: int, key_at: int) -> tuple[Text, int]:
        """The lines that are indented more than the line of the key."""
        text, end = self._text, first_line
        key_line = _line(text, text.rfind("\n", 0, key_at) + 1)
        margin = len(key_line[1].expandtabs(4)) if key_line else 0
        while end < len(text) and (line := _line(text, end)):
            if line[2] and len(line[1].expandtabs(4)) <= margin:
                break
            end = line.end()
        return Text(self._place(start), _dedented(text[first_line:end])), end

    def _read_raw(self, start: int, at: int) -> tuple[Text, int]:
        """Up to a newline, comma, comment or closing bracket outside all brackets and strings."""
        text = self._text
        opened: list[int] = []
        while mark := _raw_mark(text, at):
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
        if found := _line_string(self._text, at):
            return found.end()
        raise _Fault(at, 'this quote is never closed; put the whole value between """ and """')


def _unescaped(text: str) -> str:
    return _escape(lambda found: _ESCAPES[found[1]], text) if "\\" in text else text


def _dedented(text: str) -> str:
    return textwrap.dedent(text).strip("\n") if "\n" in text else text
