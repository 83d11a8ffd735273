"""Remembers what bytes parse to. Files are always read again, so nothing can go stale."""

from collections.abc import Callable
from typing import Generic, TypeVar

Parsed = TypeVar("Parsed")
_BUDGET = 96 * 1024 * 1024
_ENTRY_OVERHEAD = 800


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
                self._known, self._weight = {}, 0
            self._known[raw] = parsed
            self._weight += 3 * len(raw) + _ENTRY_OVERHEAD
        return parsed
