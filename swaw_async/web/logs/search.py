"""Finds a text in a log of any size, whatever its case and the colours within it."""

import itertools
import re
from collections.abc import Callable, Iterator

from swaw_async.api.run_files import StoredLog

MOST_MATCHES = 5000
_BLOCK = 4 * 2**20
# Blocks overlap by this, so that no match is lost between two.
_OVERLAP = 16 * 1024
# gcc and grep follow each colour with an erase.
_COLOURS = rb"(?:\x1b\[[0-9;:]{0,64}[mK]){0,8}"
_OPEN_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]{0,64}|\(|\][^\x07\x1b\n]*)?\Z")
_LONGEST_SEQUENCE = 512


def _in_any_case(character: str) -> bytes:
    forms = dict.fromkeys((character, character.lower(), character.upper()))
    return b"(?:%s)" % b"|".join(re.escape(one.encode(errors="replace")) for one in forms)


def matches_in(data: bytes, text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each match. The insides of escape sequences are no text."""
    if not text:
        return
    pattern = re.compile(_COLOURS.join(map(_in_any_case, text)))
    for found in pattern.finditer(data):
        start = found.start()
        escape = data.rfind(b"\x1b", max(0, start - _LONGEST_SEQUENCE), start)
        if escape < 0 or not _OPEN_SEQUENCE.match(data, escape, start):
            yield found.span()


def search(log: StoredLog, text: str, checkpoint: Callable[[], None]) -> tuple[list[int], bool]:
    """The offsets of the first matches, and whether there are more. `checkpoint` may give up."""

    def offsets() -> Iterator[int]:
        for block in range(0, log.size, _BLOCK):
            checkpoint()
            first = max(0, block - _OVERLAP)
            found = matches_in(log.read(first, block + _BLOCK + _OVERLAP), text)
            yield from (first + at for at, _ in found if block <= first + at < block + _BLOCK)

    first_ones = list(itertools.islice(offsets(), MOST_MATCHES + 1))
    return first_ones[:MOST_MATCHES], len(first_ones) > MOST_MATCHES
