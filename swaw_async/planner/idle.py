"""Clean-ups and validators that are in a category only for members that have left its set."""

from collections.abc import Callable, Iterator, Sequence

from swaw_async.home.maps.reader import Node
from swaw_async.planner.references import references_of, with_categories


def idle_members(
    members: Sequence[Node], is_ruled_out: Callable[[Node], bool], is_dropped: Callable[[str], bool]
) -> set[str]:
    """Those that serve some of the members, but none that stays.

    A validator is a check in its own right, so a false `when` of its subject does not excuse it.
    """
    dropped = {one.id for one in members if is_dropped(one.id)}
    gone = dropped | {one.id for one in members if is_ruled_out(one)}
    if not gone:
        return set()
    naming: dict[tuple[str, str | None], set[str]] = {}
    for member in members:
        for service in _services(member):
            naming.setdefault(service, set()).add(member.id)
    served = {}
    for member in members:
        owners = naming.get(("cleanup", member.id), set())
        subjects = [naming.get(("validates-with", one.id)) for one in with_categories(member)]
        if owners or any(subjects):
            served[member.id] = [owners, *filter(None, subjects)]
    idle: set[str] = set()
    while found := {
        one
        for one, (owners, *subjects) in served.items()
        if one not in idle and owners <= gone and all(some <= dropped for some in subjects)
    }:
        idle |= found
        gone |= found
        dropped |= found
    return idle


def _services(member: Node) -> Iterator[tuple[str, str | None]]:
    for declarer in with_categories(member):
        if declarer is member or "validates-with" in declarer.flow.edges:
            for reference in references_of(declarer):
                if reference.key in ("cleanup", "validates-with"):
                    yield reference.key, reference.target_id
