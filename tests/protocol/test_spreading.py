"""How failures and skips pass down hard edges."""

import itertools

import pytest

from swaw_async.protocol import reasons
from swaw_async.protocol.records import NodeResult
from swaw_async.protocol.spreading import spread

# Each prerequisite with what it makes of a dependent, the strongest first.
RANKED = [
    ("r", NodeResult("skipped", reasons.REQUESTED), NodeResult("skipped", reasons.REQUESTED)),
    ("c", NodeResult("skipped", reasons.CONDITION), NodeResult("skipped", reasons.CONDITION)),
    ("z", NodeResult("blocked", blocked_by="a"), NodeResult("blocked", blocked_by="a")),
    ("b", NodeResult("failed", reasons.EXIT), NodeResult("blocked", blocked_by="b")),
    ("k", NodeResult("failed", reasons.CANCELLED), NodeResult("skipped", reasons.CANCELLED)),
    ("s", NodeResult("succeeded"), None),
]


@pytest.mark.parametrize(("stronger", "weaker"), list(itertools.combinations(RANKED, 2)))
def test_the_stronger_of_two_prerequisites_decides_in_either_order(stronger, weaker):
    known = dict((stronger[:2], weaker[:2]))
    for order in itertools.permutations(known):
        edges = [*((one, "next") for one in order), ("next", "last")]
        assert spread(known, edges) == known | {"next": stronger[2], "last": stronger[2]}


def test_a_success_decides_nothing():
    known = {"a": NodeResult("succeeded"), "b": NodeResult("failed", reasons.EXIT)}
    assert spread(known, [("a", "next")]) == known
