"""Keeps from modules the address of a make jobserver that they cannot reach."""

import re
from collections.abc import Mapping
from pathlib import Path

_VARIABLES = ("MAKEFLAGS", "MFLAGS", "GNUMAKEFLAGS", "CARGO_MAKEFLAGS")
# A word with the blanks before it. make writes a backslash before a blank within a word.
_WORD = re.compile(r"\s*(?:\\.?|[^\s\\])+", re.DOTALL)
_ADDRESS = re.compile(r"--jobserver-(?:auth|fds)=(?:-?\d+,-?\d+|fifo:(?P<fifo>.*))", re.DOTALL)


def without_lost_jobserver(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables, without a jobserver behind descriptors or behind a FIFO that is gone.

    A module inherits no descriptors. `-jN` stays, so that its make starts a jobserver of its own.
    """
    result = dict(environment)
    for name in _VARIABLES:
        if "--jobserver-" in result.get(name, ""):
            result[name] = _reachable_flags(result[name])
            # cargo reads only the first of these variables that is set, even if that is empty.
            if not result[name]:
                del result[name]
    return result


def _reachable_flags(text: str) -> str:
    words = _WORD.findall(text)
    bare = [word.lstrip() for word in words]
    # Variable definitions follow `--`.
    end = bare.index("--") if "--" in bare else len(words)
    lost = {word for word in bare[:end] if _is_lost(word)}
    if not lost:
        return text
    # cargo and make before 4.2 write `-j` with no number, which alone would mean no limit.
    lost.add("-j")
    return "".join([word for word in words[:end] if word.lstrip() not in lost] + words[end:])


def _is_lost(word: str) -> bool:
    address = _ADDRESS.fullmatch(word)
    if address is None or address["fifo"] is None:
        return address is not None
    try:
        return not Path(re.sub(r"\\(.)", r"\1", address["fifo"])).is_fifo()
    except OSError:
        return True
