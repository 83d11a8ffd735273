"""Reaches files whose paths are longer than the system takes. Only Linux offers a way."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TypeVar

# The limit is 4,096 bytes. This leaves room for one more name, and for the way in through /proc.
_LONGEST_BYTES = 3600
_SURELY_SHORT = _LONGEST_BYTES // 4
Result = TypeVar("Result")


def reachable(path: str) -> AbstractContextManager[str]:
    """A path to the same place that the system takes. It is valid only within the block."""
    return contextlib.nullcontext(path) if len(path) < _SURELY_SHORT else _shortened(path)


def at_any_depth(action: Callable[[str], Result], path: str) -> Result:
    if len(path) < _SURELY_SHORT:
        return action(path)
    with _shortened(path) as short:
        return action(short)


@contextlib.contextmanager
def _shortened(path: str) -> Iterator[str]:
    rest, prefix = os.fsencode(path), b""
    with contextlib.ExitStack() as stack:
        while len(rest) > _LONGEST_BYTES and (cut := rest.rfind(b"/", 1, _LONGEST_BYTES)) > 0:
            if sys.platform != "linux":
                break
            descriptor = os.open(prefix + rest[:cut], os.O_PATH | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            rest, prefix = rest[cut + 1 :], b"/proc/self/fd/%d/" % descriptor
        yield os.fsdecode(prefix + rest)
