"""RunIds, whose order is that in which the Runs began, whatever the clock has done since."""

import os
import re
import time
from collections.abc import Iterable

is_run_id = re.compile("[0-9a-f]{32}").fullmatch
_is_uuid7 = re.compile("[0-9a-f]{12}7[0-9a-f]{19}").fullmatch
_STEPS_PER_MS = 4096
_LAST_STEP = 2**60 - 1


def new_run_id(taken: Iterable[str] = ()) -> str:
    """A UUIDv7 that sorts after those taken. Its 12 spare bits are a millisecond's fraction."""
    step = time.time_ns() * _STEPS_PER_MS // 1_000_000
    now = _id_at(step)
    if latest := max((one for one in taken if one >= now[:16] and _is_uuid7(one)), default=None):
        return _id_at(min(int(latest[:12] + latest[13:16], 16) + 1, _LAST_STEP))
    return now


def _id_at(step: int) -> str:
    milliseconds, fraction = divmod(step, _STEPS_PER_MS)
    random = int.from_bytes(os.urandom(8)) >> 2 | 1 << 63
    return f"{milliseconds:012x}7{fraction:03x}{random:016x}"


def time_in_id_ms(run_id: str) -> int:
    """When a Run began, or a later time if the clock had stepped back."""
    return int(run_id[:12], 16)
