"""The line on which a `flow.toml` has a key or a value, for the problems that name it."""

import bisect
import functools
import itertools
from collections.abc import Iterable

from swaw_async.protocol.toml_lines import tokens_of


class FlowLines:
    """An index, as a file may have a problem on each of its lines."""

    def __init__(self, text: str) -> None:
        self._lines: list[int] = []
        # For each key and each value, the numbers of the tokens that spell it.
        self._keys: dict[str, list[int]] = {}
        self._values: dict[str, list[int]] = {}
        for number, (token, following) in enumerate(itertools.pairwise(tokens_of(text))):
            self._lines.append(token.line)
            is_quoted = token.text[0] in "\"'"
            spelt = token.text[1:-1] if is_quoted else token.text
            if following.text in ("=", ".") or (following.text == "]" and not is_quoted):
                self._keys.setdefault(spelt, []).append(number)
            elif is_quoted:
                self._values.setdefault(spelt, []).append(number)

    def line_of(self, keys: Iterable[str], value: str | None) -> int | None:
        """The line of the value after the keys, or else of the innermost key that is there."""
        at = None
        for key in keys:
            at = _first_from(self._keys.get(key, []), at)
        if at is not None and value is not None:
            at = _first_from(self._values.get(value, []), at)
        return None if at is None else self._lines[at]


def _first_from(numbers: list[int], start: int | None) -> int | None:
    index = bisect.bisect_left(numbers, start or 0)
    return numbers[index] if index < len(numbers) else start


@functools.lru_cache(maxsize=8)
def lines_of_flow(raw: bytes) -> FlowLines:
    return FlowLines(raw.decode("utf-8-sig"))
