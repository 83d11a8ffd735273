"""The locks that the nodes of one Run hold and wait for."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from swaw_async.home.layout import Layout
from swaw_async.home.lock_claims import Claim, ClaimStore, StoredClaim
from swaw_async.protocol import reasons
from swaw_async.supervisor.executors.base import Executor, NodeFailure
from swaw_async.supervisor.locks.admission import Obstacle, lasts_for_ever, obstacles
from swaw_async.supervisor.locks.nesting import Nesting


@dataclass(slots=True)
class _Waiters:
    """The tasks that wait with the same claim, each with the obstacle that it has told of."""

    tasks: dict[int, Obstacle | None] = field(default_factory=dict)
    stored: StoredClaim | None = None


def _deadlock(claim: Claim, claims: Sequence[Claim]) -> NodeFailure | None:
    for obstacle in obstacles(claim, claims):
        if lasts_for_ever(obstacle, claim, claims):
            holder = f"{obstacle.holder_node} (Run {obstacle.holder_run_id})"
            cause = f"{holder} has the lock {obstacle.lock}, and cannot end first"
            step = "let the outer node or service name every lock that is needed beneath it"
            return NodeFailure(reasons.DEADLOCK, f"{cause}; {step}")
    return None


class RunLocks:
    """A task takes all its locks in one step or none, so their order cannot matter."""

    def __init__(
        self,
        layout: Layout,
        nesting: Nesting,
        executor: Executor,
        on_wait: Callable[[int, Obstacle], None],
    ) -> None:
        self._store = ClaimStore(layout)
        self._nesting, self._executor, self._on_wait = nesting, executor, on_wait
        self._held: dict[int, contextlib.ExitStack] = {}
        self._waiting: dict[Claim, _Waiters] = {}

    def take(self, index: int) -> bool:
        """Gives a task its locks, or has it wait. Raises NodeFailure if that would be for ever."""
        claim = self._nesting.claim(index)
        waiters = self._waiting.setdefault(claim, _Waiters())
        told = waiters.tasks.setdefault(index, None)
        with contextlib.suppress(TimeoutError), self._store.alone():
            claims = self._store.read()
            found = obstacles(claim, claims)
            if not found:
                self._hold(index, claim)
                return True
            if failure := _deadlock(claim, claims):
                self._stop_waiting(index, claim)
                raise failure
            # Only a waiter that others wait for can be part of their deadlock.
            if claim.delays and waiters.stored is None:
                waiters.stored = self._store.add(claim)
            if told not in found:
                waiters.tasks[index] = found[0]
                self._on_wait(index, found[0])
        return False

    def _hold(self, index: int, claim: Claim) -> None:
        stored = self._store.add(claim._replace(holder=self._nesting.holder(index)))
        held = self._held[index] = contextlib.ExitStack()
        held.callback(stored.withdraw)
        held.callback(self._executor.guard(stored.descriptor))
        self._stop_waiting(index, claim)

    def due(self) -> list[int]:
        """The waiting tasks that should try again, as what they last saw no longer holds."""
        if not self._waiting:
            return []
        firsts = {claim: next(iter(one.tasks.items())) for claim, one in self._waiting.items()}
        try:
            with self._store.alone():
                claims = self._store.read()
        except TimeoutError:
            return []
        except OSError:  # Each then fails with the cause.
            return [index for index, _ in firsts.values()]
        return [
            index
            for claim, (index, told) in firsts.items()
            if told not in obstacles(claim, claims) or _deadlock(claim, claims)
        ]

    def release(self, index: int) -> None:
        """Ends whatever a task holds or waits for."""
        self._stop_waiting(index, self._nesting.claim(index))
        if index in self._held:
            self._held.pop(index).close()

    def _stop_waiting(self, index: int, claim: Claim) -> None:
        if waiters := self._waiting.get(claim):
            waiters.tasks.pop(index, None)
            if not waiters.tasks:
                del self._waiting[claim]
                if waiters.stored is not None:
                    waiters.stored.withdraw()
