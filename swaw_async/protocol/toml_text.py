"""From a TOML text to its table, or to a problem with a place."""

import re
import tomllib
import unicodedata
from typing import Any

from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.text import INVALID
from swaw_async.protocol.toml_lines import tokens_of

# tomllib's time and memory grow with the square of a dotted key's length.
MOST_KEY_PARTS = 16
# A far longer number could be neither shown nor turned into a float.
MOST_DIGITS = 100
_LONG_NUMBER = re.compile(rf"\b(?:0x[0-9a-fA-F_]|(?:0[ob])?[0-9_])[0-9a-fA-F_]{{{MOST_DIGITS},}}")


def load_toml(text: str) -> dict[str, Any]:
    _refuse_long_keys(text)
    _refuse_long_numbers(text)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Refusal(_syntax_problem(text, str(error))) from None
    except (RecursionError, ValueError):
        raise refuse(INVALID, "a value is too deeply nested or too long; simplify it") from None


def _refuse_long_keys(text: str) -> None:
    if all(line.count(".") < MOST_KEY_PARTS for line in text.split("\n")):
        return
    dots = 0
    for token, line in tokens_of(text):
        if token == ".":
            dots += 1
        elif token in "=,[]{}\n":
            dots = 0
        if dots >= MOST_KEY_PARTS:
            cause = f"a key has more than {MOST_KEY_PARTS} parts"
            raise refuse(INVALID, f"{cause}; put text with dots in quotes", line=line)


def _refuse_long_numbers(text: str) -> None:
    for token, line in tokens_of(text) if _LONG_NUMBER.search(text) else ():
        if _LONG_NUMBER.fullmatch(token.lstrip("+-")):
            cause = f"a number has more than {MOST_DIGITS} digits"
            raise refuse(INVALID, f"{cause}; put it in quotes", line=line)


def _syntax_problem(text: str, report: str) -> Problem:
    lines = text.rstrip("\n").split("\n")
    place = re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)$", report)
    line = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
    column = int(place[2]) if place and place[2] else None
    culprit = lines[line - 1][column - 1 : column] if column else ""
    if "\r" in lines[line - 1].removesuffix("\r"):
        advice = "lines end in a bare carriage return; save the file with LF or CRLF"
    elif culprit and not culprit.isascii():
        name = unicodedata.name(culprit, "a special character")
        advice = f"replace U+{ord(culprit):04X} ({name}) with plain ASCII, or put it in quotes"
    elif report.startswith(("Cannot overwrite", "Cannot declare", "Duplicate", "Cannot mutate")):
        advice = "this key or table is defined above already; keep one of the two"
    elif "\\" in lines[line - 1]:
        advice = "put text with backslashes in single quotes"
    else:
        advice = 'write each line as key = "value"'
    cause = report[: place.start()] if place else report
    return Problem(INVALID, f"not valid TOML: {cause[:200]}; {advice}", line=line, column=column)
