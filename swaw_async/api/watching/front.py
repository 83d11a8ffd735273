"""What a watch asks of the front end that shows it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from swaw_async.api.datahome import DataHome
from swaw_async.planner.plan import Plan
from swaw_async.protocol.errors import Refusal


class Rest(NamedTuple):
    """How things stand while a watch waits."""

    failed: Sequence[str] = ()
    # The services that have ended since the round began, and those that have not.
    down: Sequence[str] = ()
    up: Sequence[str] = ()
    # Changed files that start no round, as a task seems to have written them.
    passed_over: Sequence[str] = ()
    # Such files that do start one, once they stop changing.
    deferred: Sequence[str] = ()
    # Whether no round can start, as planning was refused.
    is_refused: bool = False


class Front(Protocol):
    """Shows a watch to its user."""

    async def carry_out(
        self, home: DataHome, plan: Plan, changed: Sequence[str], is_confirmed: bool
    ) -> None:
        """Runs a round's plan through `home.start`, beside earlier Runs that still have services.

        `changed` are the paths that led to it. `is_confirmed` says that each of its questions
        got a yes in an earlier round.
        """

    def cancelling(self, changed: Sequence[str]) -> None:
        """The newest round is cut short, as these paths have changed."""

    def outlasting(self) -> None:
        """The newest round is over, but its Run goes on for the sake of its services."""

    def waiting(self, rest: Rest) -> None: ...

    def refused(self, refusal: Refusal) -> None: ...

    def note(self, message: str) -> None: ...
