"""The line of each key and list item in a TOML text. TOML parsers keep no positions."""

import re
import tomllib
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

KeyPath = tuple[str | int, ...]
# A string that is not closed runs to the end, so that no part of a text is scanned twice.
_TOKEN = re.compile(
    r'"""(?:\\.?|[^"\\]|"(?!""))*+(?:"{3,5}|\Z)|"(?:\\.?|[^"\\])*+"?'
    r"|'''.*?(?:'{3,5}|\Z)|'[^']*+'?"
    r"""|\#[^\n]*|[\[\]{}=,.\n]|[^\s\[\]{}=,.\#"']+""",
    re.DOTALL,
)
# No document has a deeper place, and whole paths would cost memory with the square of the depth.
_DEEPEST = 8


class _Token(NamedTuple):
    text: str
    line: int


def tokens_of(text: str) -> Iterable[_Token]:
    line = 1
    for found in _TOKEN.finditer(text):
        token = found.group()
        if not token.startswith("#"):
            yield _Token(token, line)
        line += token.count("\n")
    yield _Token("\n", line)


class KeyLines:
    """The positions in one valid TOML text."""

    def __init__(self, text: str) -> None:
        self._lines: dict[KeyPath, int] = {}
        self._rest = deque(tokens_of(text))
        table: KeyPath = ()
        while self._rest:
            if self._rest[0].text in ("\n", "]"):
                self._rest.popleft()
            elif self._rest[0].text == "[":
                table = self._read_key((), until="]")
            else:
                self._read_value(self._read_key(table, until="="))

    def line_of(self, path: KeyPath) -> int | None:
        """The line of the innermost part of a path that the text has."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path)

    def _read_key(self, path: KeyPath, until: str) -> KeyPath:
        while (token := self._rest.popleft()).text != until:
            if token.text not in (".", "[") and len(path) < _DEEPEST:
                is_quoted = token.text[0] in "\"'"
                path += (tomllib.loads(f"key = {token.text}")["key"] if is_quoted else token.text,)
                self._lines.setdefault(path, token.line)
        return path

    def _read_value(self, path: KeyPath) -> None:
        opening = self._rest.popleft().text
        if opening not in ("[", "{"):
            while self._rest[0].text not in (",", "]", "}", "\n"):  # A number may have a dot.
                self._rest.popleft()
            return
        index = 0
        while (token := self._rest[0]).text not in ("]", "}"):
            if token.text in (",", "\n"):
                self._rest.popleft()
            elif opening == "{":
                self._read_value(self._read_key(path, until="="))
            else:
                inner = (*path, index)[:_DEEPEST]
                self._lines.setdefault(inner, token.line)
                self._read_value(inner)
                index += 1
        self._rest.popleft()
