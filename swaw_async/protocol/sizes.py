"""Numbers of bytes as people write them."""

import re

from swaw_async.protocol.errors import quoted


def parse_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", text.strip().upper())
    if not found:
        raise ValueError(f"{quoted(text)} is no size such as 500M or 10G")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))
