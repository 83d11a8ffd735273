"""Reads just enough of a script for `sh` to tell what it runs, and where arguments would go."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

_ARGUMENT = re.compile(r"\$\{?[@*1-9]")
_NUMBERED = re.compile(r"\$\{?([1-9])")
# With any of these, a script may read arguments that it does not name by their number.
_OPEN_ENDED = re.compile(
    r"\$\{?[@*#]|\$\{(!|[0-9]{2})"
    r"|\b(shift|getopts|eval|source)\b|(^|\s)\.\s|\bfor \w+\s*(;|\n|do\b)"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*\+?=")
_SPACE = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"[0-9]*(?:<<<|<<-?|>>|>\||[<>]&?)|&>>?")
_OPERATOR = re.compile(r"&&|\|\||;;|[;&|()\n]")
# Words that may stand before a command's program, and words that begin no simple command.
_LEADING = frozenset(("if", "then", "elif", "else", "while", "until", "do", "!", "{", "exec"))
_RESERVED = frozenset(("fi", "done", "esac", "}", "for", "case", "function", "[["))
_CLOSERS = {"$(": ")", "${": "}"}


class _Token(NamedTuple):
    """`kind` is word, redirection, target (of a redirection), operator or document."""

    kind: str
    text: str
    end: int
    mentions_arguments: bool = False


def _read_word(script: str, start: int, kind: str) -> _Token:
    # What must still be closed, such as a quote or `$(`.
    closers: list[str] = []
    mentions_arguments = False
    at = start
    while at < len(script) and (closers or script[at] not in " \t\n;&|()<>"):
        character, inner = script[at], closers[-1] if closers else None
        mentions_arguments = mentions_arguments or bool(_ARGUMENT.match(script, at))
        if character == "\\":
            at += 1
        elif character == inner:
            closers.pop()
        elif script[at : at + 2] in _CLOSERS:
            closers.append(_CLOSERS[script[at : at + 2]])
            at += 1
        elif character in '"`':
            closers.append(character)
        elif character == "(" and inner == ")":
            closers.append(")")
        elif character == "'" and inner != '"':
            closing = script.find("'", at + 1)
            at = len(script) if closing < 0 else closing
        at += 1
    return _Token(kind, script[start:at], min(at, len(script)), mentions_arguments)


def _read_document(script: str, start: int, delimiter: str) -> _Token:
    """The lines of a here-document. A quoted delimiter keeps them from being expanded."""
    plain = re.sub(r"""["'\\]""", "", delimiter)
    last = re.compile(rf"(?m)^\t*{re.escape(plain)}$").search(script, start)
    end = last.end() if last else len(script)
    mentions_arguments = plain == delimiter and bool(_ARGUMENT.search(script, start, end))
    return _Token("document", script[start:end], end, mentions_arguments)


def _tokens(script: str) -> Iterator[_Token]:
    delimiters: list[str] = []
    token = _Token("operator", "", 0)
    while (space := _SPACE.match(script, token.end)) and (at := space.end()) < len(script):
        previous = token
        if found := _REDIRECTION.match(script, at):
            token = _Token("redirection", found.group(), found.end())
        elif found := _OPERATOR.match(script, at):
            token = _Token("operator", found.group(), found.end())
        else:
            token = _read_word(script, at, "target" if previous.kind == "redirection" else "word")
            if previous.text in ("<<", "<<-"):
                delimiters.append(token.text)
        yield token
        if token.text == "\n":
            while delimiters:
                token = _read_document(script, token.end, delimiters.pop(0))
                yield token


class ShScript:
    def __init__(self, text: str) -> None:
        self._text = text
        # Whether it reads its own arguments. In a function, `$1` is the function's.
        self.mentions_arguments = False
        # The words of each simple command, from its program on, as they are written.
        self._commands: list[list[str]] = []
        # Where the last simple command ends, if only `;`, `&` or a comment follows.
        self._end: int | None = None
        self._read()

    def _read(self) -> None:
        words: list[str] = []
        # For each open brace, whether it begins a function.
        braces: list[bool] = []
        begins_function = is_fallback = False
        previous = ""
        for token in _tokens(self._text):
            self.mentions_arguments |= token.mentions_arguments and not any(braces)
            begins_function |= (previous, token.text) == ("(", ")") or words == ["function"]
            previous = token.text
            if token.kind == "operator":
                words = []
                if token.text not in (";", "&"):
                    is_fallback = token.text == "||"
                    self._end = None
                continue
            if token.text == "{" and (begins_function or not words):
                braces.append(begins_function)
                begins_function, words = False, []
            elif token.text == "}" and not words and braces:
                braces.pop()
            is_leading = token.text in _LEADING or _ASSIGNMENT.match(token.text)
            if token.kind == "word" and (words or not is_leading):
                if not words and token.text not in _RESERVED:
                    self._commands.append(words)
                words.append(token.text)
            # After `||`, arguments would go to a command that hardly ever runs.
            can_take_more = words and words[0] not in _RESERVED and not is_fallback
            self._end = token.end if can_take_more else None

    def most_arguments(self) -> int | None:
        """How many arguments the script can read, if it reads them only by their numbers."""
        if _OPEN_ENDED.search(self._text):
            return None
        return max(map(int, _NUMBERED.findall(self._text)), default=None)

    def with_arguments_appended(self) -> str | None:
        """The script with `"$@"` after its last command. None if they could not stand there."""
        if self._end is None:
            return None
        return f'{self._text[: self._end]} "$@"{self._text[self._end :]}'

    def commands(self) -> Iterator[list[str]]:
        """Each simple command's words without their quotes, up to the first that is expanded."""
        for written in self._commands:
            words: list[str] = []
            for word in written:
                if re.search("[$`*?]", word):
                    break
                try:
                    words += shlex.split(word)
                except ValueError:
                    break
            if words:
                yield words
