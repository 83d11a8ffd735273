"""Makes a module's output safe to show beside the live view."""

import re

from swaw_async.protocol.errors import printable
from swaw_async.protocol.escape_sequences import COLOUR, OTHER_SEQUENCE, without_sequences

_RESET = "\x1b[0m"
# A module's lines begin with a node id, which has no capitals.
_TAG = re.compile(r"^\[(OK|READY|FAILED|RETRY|STOPPING|KILLING)\]", re.MULTILINE)
_TAG_COLOURS = {"OK": 32, "READY": 32, "FAILED": 31, "KILLING": 31, "RETRY": 33, "STOPPING": 33}


def safe_for_terminal(lines: bytes, *, colour: bool) -> bytes:
    """Lines that cannot disturb the live view. Only colours are kept, to the end of a line."""
    text = lines.decode(errors="replace")
    if "\x1b" not in text:
        text = printable(text)
    elif colour:
        text = "\n".join(map(_coloured_line, OTHER_SEQUENCE.sub("", text).split("\n")))
    else:
        text = printable(without_sequences(text))
    if colour:
        text = _TAG.sub(lambda tag: f"\x1b[{_TAG_COLOURS[tag[1]]}m{tag[0]}{_RESET}", text)
    return text.encode()


def _coloured_line(line: str) -> str:
    parts = COLOUR.split(line)
    parts[::2] = map(printable, parts[::2])
    return "".join(parts) + (_RESET if len(parts) > 1 else "")
