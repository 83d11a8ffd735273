"""The locks that the nodes of one Run hold and wait for."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from swaw_async.home.layout import Layout
from swaw_async.home.lock_claims import Claim, ClaimStore, StoredClaim
from swaw_async.protocol import reasons
from swaw_async.supervisor.executors.base import Executor, NodeFailure
from swaw_async.supervisor.locks.admission import Obstacle, lasts_for_ever, obstacles
from swaw_async.supervisor.locks.nesting import ADDRESS, Nesting


@dataclass(slots=True)
class _Waiters:
    """The tasks that wait with the same claim, each with the obstacle that it has told of."""

    tasks: dict[int, Obstacle | None] = field(default_factory=dict)
    stored: StoredClaim | None = None


def _refusal(claim: Claim, claims: Sequence[Claim]) -> NodeFailure | None:
    """Why a claim fails rather than waits."""
    found = obstacles(claim, claims)
    for obstacle in found:
        holder = f"{obstacle.holder_node} (Run {obstacle.holder_run_id})"
        if all(one.lock.startswith(ADDRESS) for one in found):
            cause = f"{obstacle.lock} is already open, or about to be, for {holder}"
            return NodeFailure(reasons.SPAWN, f"{cause}; stop that, or choose another port")
        if lasts_for_ever(obstacle, claim, claims):
            cause = f"{holder} has the lock {obstacle.lock}, and cannot end first"
            step = "let an outer node take all the locks at once, or take the lock from one of them"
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
        self._settled: set[int] = set()

    def has_any(self, index: int) -> bool:
        return index in self._nesting.locks

    def take(self, index: int) -> bool:
        """Gives a task its locks, or has it wait. Raises NodeFailure if it must do neither."""
        claim = self._nesting.claim(index)
        waiters = self._waiting.setdefault(claim, _Waiters())
        told = waiters.tasks.setdefault(index, None)
        if not self._settled.issuperset(self._nesting.goes_after.get(index, ())):
            return False
        with contextlib.suppress(TimeoutError), self._store.alone():
            claims = self._store.read()
            found = obstacles(claim, claims)
            if not found:
                self._hold(index, claim)
                return True
            if failure := _refusal(claim, claims):
                self._stop_waiting(index, claim)
                raise failure
            # Only a waiter that others wait for can be part of their deadlock.
            if claim.delays and waiters.stored is None:
                waiters.stored = self._store.add(claim)
            if told not in found:
                named = next(one for one in found if not one.lock.startswith(ADDRESS))
                waiters.tasks[index] = named
                self._on_wait(index, named)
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
            if told not in obstacles(claim, claims) or _refusal(claim, claims)
        ]

    def settled(self, index: int) -> None:
        self._settled.add(index)
        self.release(index)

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
