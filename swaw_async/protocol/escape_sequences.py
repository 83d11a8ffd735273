"""The escape sequences in a module's output."""

import re

COLOUR = re.compile(r"(\x1b\[[0-9;:]{0,64}m)")
OTHER_SEQUENCE = re.compile(
    r"\x1b(?:\[(?![0-9;:]{0,64}m)[0-?]{0,64}[ -/]{0,4}[@-~]"  # cursor, erasing, modes
    r"|[\]PX^_][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)"  # titles, links, the clipboard
    r"|[ -/]{1,4}[0-~]|[0-?A-OQ-WYZ`-~])"  # character sets, saving, resetting
)


def without_sequences(text: str) -> str:
    """The text without its escape sequences, colours included."""
    return COLOUR.sub("", OTHER_SEQUENCE.sub("", text))
