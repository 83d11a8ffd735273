"""Pauses the garbage collector, in swaw's own processes only. An embedding program's is its own."""

import contextlib
import gc
from collections.abc import Iterator

_may_pause = False


def allow_pauses() -> None:
    global _may_pause
    _may_pause = True


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the collector, if allowed. When pauses overlap, it resumes as the first one ends."""
    if is_pausing := _may_pause and gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if is_pausing:
            gc.enable()
