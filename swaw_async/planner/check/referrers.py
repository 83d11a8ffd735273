"""Finds what would lose its target if some nodes were removed."""

from typing import NamedTuple

from swaw_async.home.maps.batch_record import read_record
from swaw_async.home.maps.listing import BATCH_FILE
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.reading import read_bounded
from swaw_async.planner.references import Reference, references_of
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.flow_values import FLOW_FILE, FLOW_LIMIT, NO_FLOW
from swaw_async.protocol.names import is_within

_CODE = "still-used"


class Referrers(NamedTuple):
    problems: list[Problem]
    # The nodes above the subtree that some reference names.
    named_above: set[str]


def referrers_of(maps: SkillMaps, root: Node) -> Referrers:
    """Reads every map. A reference to a category counts if the subtree has all its callables."""
    found = Referrers([], set())
    tops = [top for top in map(maps.find, maps.map_ids()) if top]
    others = [node for top in tops for node in maps.walk(top) if not is_within(node.id, root.id)]
    has_callables = any(node.callable for node in maps.walk(root))

    def is_emptied(category: str) -> bool:
        return not any(node.callable and is_within(node.id, category) for node in others)

    for node in others:
        for reference in references_of(node):
            target = reference.target_id or ""
            if is_within(target, root.id):
                found.problems.append(_in_the_way(reference, f"names {target}"))
            elif is_within(root.id, target):
                found.named_above.add(target)
                if has_callables and reference.key != "extends" and is_emptied(target):
                    cause = f"would be left without a callable, but for {root.id}"
                    found.problems.append(_in_the_way(reference, cause))
        found.problems.extend(_other_uses(node, root))
    return found


def _in_the_way(reference: Reference, cause: str) -> Problem:
    return reference.problem(_CODE, f"of {reference.source.id} {cause}; take that out first")


def _other_uses(node: Node, root: Node) -> list[Problem]:
    if (batch := read_record(node)) and is_within(batch.template, root.id):
        message = f"the batch {node.id} is made from {batch.template}; remove it first"
        return [Problem(_CODE, message, (node.id,), node.file(BATCH_FILE))]
    if FLOW_FILE in node.files and node.flow is NO_FLOW:
        file = node.file(FLOW_FILE)
        if root.id.rpartition("/")[2].encode() in read_bounded(file, FLOW_LIMIT):
            message = f"this file is not valid, and may name {root.id}; `swaw check` says why"
            return [Problem(_CODE, message, (node.id,), file)]
    return []
