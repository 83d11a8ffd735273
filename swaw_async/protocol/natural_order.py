"""The order in which people expect names with numbers."""

import re

_NUMBER = re.compile("[0-9]+")


def natural_key(name: str) -> tuple[str, str]:
    """Sorts names as people do: `part10` follows `part9`."""
    return _NUMBER.sub(lambda number: number[0].zfill(24), name), name
