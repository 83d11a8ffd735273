"""The plans that the page has been given, so that it can compare with them and save them."""

import hashlib
from typing import NamedTuple

from swaw_async import Plan
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.web.messages import PlanQuery

_MOST_PLANS = 200
_MOST_NODES = 100_000


class Shown(NamedTuple):
    query: PlanQuery
    plan: Plan


def digest_of(plan: Plan) -> str:
    return hashlib.sha256(plan.to_bytes()).hexdigest()


def plan_changed() -> Refusal:
    step = "look at the new plan, then run it"
    return refuse("plan-changed", f"the plan has changed since it was shown; {step}")


class ShownPlans:
    """The latest plans by their digests. The last two are kept, however large they are."""

    def __init__(self) -> None:
        self._plans: dict[str, Shown] = {}

    def add(self, digest: str, shown: Shown) -> None:
        self._plans.pop(digest, None)
        self._plans[digest] = shown
        while len(self._plans) > 2 and self._is_full():
            del self._plans[next(iter(self._plans))]

    def _is_full(self) -> bool:
        nodes = sum(len(one.plan.nodes) for one in self._plans.values())
        return len(self._plans) > _MOST_PLANS or nodes > _MOST_NODES

    def find(self, digest: str) -> Shown | None:
        return self._plans.get(digest)
