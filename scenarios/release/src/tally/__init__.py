"""Counts the commonest words of a text."""

import re
from collections import Counter


def commonest(text: str, limit: int = 3) -> list[tuple[str, int]]:
    return Counter(re.findall(r"\w+", text.casefold())).most_common(limit)
