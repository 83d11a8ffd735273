"""The part of a plan that the skill maps decide, which holds for as long as they do not change.

Besides the maps, it may depend only on the request's target, `names`, `skip` and `closed`, and on
the variables that it lists. Releases, sources, Resources, arguments and values are no part of it.
"""

from collections.abc import Mapping
from typing import NamedTuple

from swaw_async.home.maps.reader import Node
from swaw_async.planner.plan import Edge
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.settings import DEFAULTS, EMPTY, Settings


class Step(NamedTuple):
    """A node of the plan, without its release, its contract and the call's arguments."""

    id: str
    role: str
    # The callable in the map. A join has none.
    node: Node | None = None
    settings: Settings = DEFAULTS
    gathers: Mapping[str, tuple[str, ...]] = EMPTY
    skipped: Reason | None = None
    cleans: tuple[str, ...] = ()
    needs_release: bool = True
    has_prerequisites: bool = False
    suppliers: tuple[str, ...] = ()
    collected_upstream: tuple[str, ...] = ()
    probe: "Step | None" = None
    # The nodes with `each` at or above it, the outermost first.
    owners: tuple[Node, ...] = ()


class Confirmation(NamedTuple):
    """A node that asks first, the node whose `confirm` it has, and the callables that wait."""

    node: Node
    declarer: Node
    guarded: tuple[str, ...]


class Outline(NamedTuple):
    """Calls on several threads share one outline, so nothing may change it or its nodes."""

    steps: tuple[Step, ...]
    edges: tuple[Edge, ...]
    warnings: tuple[Problem, ...]
    empty_categories: tuple[str, ...]
    batches: tuple[Node, ...]
    # The caller's value of each variable that a `when` asked about.
    variables: Mapping[str, str | None]
    confirmations: tuple[Confirmation, ...] = ()
    has_each: bool = False

    def holds_for(self, environment: Mapping[str, str]) -> bool:
        return all(environment.get(name) == value for name, value in self.variables.items())
