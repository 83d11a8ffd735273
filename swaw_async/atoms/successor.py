"""Explains the headers of Kernary, which also uses `.prime` files but is not read."""

import re

from swaw_async.protocol.errors import quoted
from swaw_async.protocol.verbs import KINDS

_hyphenate = re.compile(r"(?<=[a-z])(?=[A-Z])|_").sub


def describe_header(header: str) -> str:
    """The message for `unit Name : Kind`, `prime Name extends Kind` or `prime Name`."""
    _, name, *rest = header.replace(":", " ").split()
    shown = quoted(" ".join(header.split()))
    cause = f"{shown} is a header of Kernary (also named AOE), the successor of Skill Wiki"
    kind = _hyphenate("-", rest[-1]).lower() if rest else None
    if kind in KINDS:
        step = f"write {quoted(f'{kind} {name} {{')}"
    else:
        step = f"write kind Name {{, with one of the kinds {', '.join(KINDS)}"
    return f"{cause}, and swaw does not read that format; {step}"
