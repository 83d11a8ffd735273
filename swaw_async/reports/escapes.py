"""Deals with the escape sequences in a module's output."""

import re

from swaw_async.protocol.errors import printable

_COLOUR = re.compile(r"(\x1b\[[0-9;:]{0,64}m)")
_OTHER_SEQUENCE = re.compile(
    r"\x1b(?:\[(?![0-9;:]{0,64}m)[0-?]{0,64}[ -/]{0,4}[@-~]"  # cursor, erasing, modes
    r"|[\]PX^_][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)"  # titles, links, the clipboard
    r"|[ -/]{1,4}[0-~]|[0-?A-OQ-WYZ`-~])"  # character sets, saving, resetting
)
_RESET = "\x1b[0m"
# A module's lines begin with a node id, which has no capitals.
_TAG = re.compile(r"^\[(OK|FAILED|RETRY|STOPPING|KILLING)\]", re.MULTILINE)
_TAG_COLOURS = {"OK": 32, "FAILED": 31, "KILLING": 31, "RETRY": 33, "STOPPING": 33}


def without_sequences(text: str) -> str:
    """The text without its escape sequences, colours included."""
    return _COLOUR.sub("", _OTHER_SEQUENCE.sub("", text))


def safe_for_terminal(lines: bytes, *, colour: bool) -> bytes:
    """Lines that cannot disturb the live view. Only colours are kept, to the end of a line."""
    text = lines.decode(errors="replace")
    if "\x1b" not in text:
        text = printable(text)
    elif colour:
        text = "\n".join(map(_coloured_line, _OTHER_SEQUENCE.sub("", text).split("\n")))
    else:
        text = printable(without_sequences(text))
    if colour:
        text = _TAG.sub(lambda tag: f"\x1b[{_TAG_COLOURS[tag[1]]}m{tag[0]}{_RESET}", text)
    return text.encode()


def _coloured_line(line: str) -> str:
    parts = _COLOUR.split(line)
    parts[::2] = map(printable, parts[::2])
    return "".join(parts) + (_RESET if len(parts) > 1 else "")
