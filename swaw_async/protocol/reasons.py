"""Why a node ended as it did. Whether it succeeded is told by its state, never by its reason."""

from enum import StrEnum


class Reason(StrEnum):
    # A node succeeded, and its work had been done before.
    RESUMED = "resumed"
    CACHED = "cached"
    UP_TO_DATE = "up-to-date"
    # A node failed.
    EXIT = "exit"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    SPAWN = "spawn"
    CHANGED = "changed"
    MISSING_OUTPUT = "missing-output"
    LOST = "lost"
    # The Run was cut short. A node that had begun failed, and any other was skipped.
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    # A node was skipped.
    REQUESTED = "requested"
    CONDITION = "condition"
    UNNEEDED = "unneeded"
    FAIL_FAST = "fail-fast"

    def __repr__(self) -> str:
        """The public API gives reasons as strings, so they print as strings."""
        return repr(self.value)

    @classmethod
    def _missing_(cls, value: object) -> "Reason":
        """Keeps the text of a reason that a later version recorded."""
        unknown = str.__new__(cls, value)
        unknown._name_ = unknown._value_ = str(value)
        return unknown


# The failures that another attempt may cure.
RETRIED = frozenset((Reason.EXIT, Reason.SIGNAL, Reason.TIMEOUT, Reason.LOST))
