"""Whether a claim can be granted, given all the others."""

from collections.abc import Sequence
from typing import NamedTuple

from swaw_async.home.lock_claims import Claim


class Obstacle(NamedTuple):
    """A lock that another node has. `holder` is `RUN/NODE`."""

    lock: str
    holder: str

    @property
    def holder_run_id(self) -> str:
        return self.holder.partition("/")[0]

    @property
    def holder_node(self) -> str:
        return self.holder.partition("/")[2]


def obstacles(claim: Claim, claims: Sequence[Claim]) -> list[Obstacle]:
    return [
        Obstacle(lock, other.holder)
        for other in claims
        if other.holder is not None and other.holder not in claim.within
        for lock in claim.locks
        if lock in other.locks
    ]


def lasts_for_ever(obstacle: Obstacle, claim: Claim, claims: Sequence[Claim]) -> bool:
    """Whether the obstacle's holder, however indirectly, waits for the claim to be granted."""
    awaited = [obstacle.holder]
    for holder in awaited:
        if holder in claim.delays:
            return True
        for waiter in claims:
            if waiter.holder is None and holder in waiter.delays:
                further = {one.holder for one in obstacles(waiter, claims)}
                awaited += further.difference(awaited)
    return False
