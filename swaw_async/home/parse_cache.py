"""Remembers what bytes parse to. Files are always read again, so nothing can go stale."""

from collections.abc import Callable
from typing import Generic, TypeVar

Parsed = TypeVar("Parsed")
# Room for the files of 100,000 nodes.
_BUDGET = 128 * 1024 * 1024


def _weight(raw: bytes) -> int:
    """About what an entry takes: its bytes, the same again as strings, and its objects."""
    return 2 * len(raw) + 640


class ParseCache(Generic[Parsed]):
    def __init__(self, parse: Callable[[bytes], Parsed]) -> None:
        self._parse = parse
        self._known: dict[bytes, Parsed] = {}
        self._weight = 0

    def __call__(self, raw: bytes) -> Parsed:
        parsed = self._known.get(raw)
        if parsed is None:
            parsed = self._parse(raw)
            if self._weight > _BUDGET:
                # Every other entry goes. Were it the oldest, a huge map would never get a hit.
                kept = dict(list(self._known.items())[1::2])
                self._weight = sum(map(_weight, kept))
                self._known = kept
            self._known[raw] = parsed
            self._weight += _weight(raw)
        return parsed
