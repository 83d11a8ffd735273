"""`swaw complete`, which the scripts of `swaw completion` call."""

import contextlib
import shlex

from swaw_async.cli.completion.candidates import FILES, candidates
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.errors import Refusal


async def run(call: Invocation) -> int:
    words, current = call.options.passed, call.options.current
    if call.options.line is not None:
        *words, current = _split(call.options.line)[1:] or [""]
    with contextlib.suppress(Refusal, OSError):  # A message would land in the line being typed.
        found = await candidates(call, words, current)
        if found is FILES:
            call.console.out(":files")
        elif found:
            lines = (f"{word}\t{' '.join(text.split())}".strip() for word, text in found.items())
            call.console.out("\n".join(lines))
    return 0


def _split(line: str) -> list[str]:
    """Splits a line into words. The last is unfinished: perhaps empty, or in an open quote."""
    for closing in ("", "'", '"'):
        with contextlib.suppress(ValueError):
            *words, last = shlex.split(f"{line}\0{closing}")
            return [*words, last.removesuffix("\0")]
    return []
