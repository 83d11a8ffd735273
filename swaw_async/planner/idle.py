"""Clean-ups and validators that are in a category only for members that have left its set."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence

from swaw_async.home.maps.reader import Node
from swaw_async.planner.references import declarers_of, references_of


def idle_members(
    members: Sequence[Node], is_ruled_out: Callable[[Node], bool], left_out: Container[str]
) -> set[str]:
    """Ids of clean-ups and validators whose nodes have all left the Run.

    A validator is a check in its own right, so a false `when` of its subject does not excuse it.
    """
    dropped = {one.id for one in members if one.id in left_out}
    gone = dropped | {one.id for one in members if is_ruled_out(one)}
    if not gone:
        return set()
    # For each key and target, the members that name that target under that key.
    naming: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for member in members:
        for declarer in declarers_of(member):
            if declarer is member or "validates-with" in declarer.flow.edges:
                for reference in references_of(declarer):
                    naming[reference.key, reference.target_id].add(member.id)
    served = {}
    for member in members:
        owners = naming["cleanup", member.id]
        subjects = [naming["validates-with", one.id] for one in declarers_of(member)]
        if owners or any(subjects):
            served[member.id] = owners, subjects
    idle: set[str] = set()
    while found := {
        one
        for one, (owners, subjects) in served.items()
        if one not in idle and owners <= gone and all(some <= dropped for some in subjects)
    }:
        idle |= found
        gone |= found
        dropped |= found
    return idle
