"""What the scheduler tells its driver to do."""

from typing import NamedTuple

from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import State


class Start(NamedTuple):
    task: int
    attempt: int


class Delay(NamedTuple):
    """Call `retry_due` after so many seconds."""

    task: int
    seconds: float


class Stop(NamedTuple):
    """End a running attempt. It is then reported through `ended`, like any other."""

    task: int
    force: bool


class Settle(NamedTuple):
    """A callable's one final state. It precedes the Start of anything that waited for it."""

    task: int
    state: State
    reason: Reason | None = None
    blocked_by: str | None = None


class ReadItems(NamedTuple):
    """Read the items at this join, and then call `grow` or `items_failed`."""

    task: int


Instruction = Start | Delay | Stop | Settle | ReadItems
