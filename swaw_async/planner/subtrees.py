"""The nodes that some roots stand for, with all that those bring in by `includes` and `steps`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.references import follow, references_of
from swaw_async.protocol.flow_values import NO_FLOW


class Root(NamedTuple):
    """A node with all beneath it. If it `is_named`, a callable is alone, and a group its steps.

    A callable with `each` acts as a category, and so is never alone.
    """

    node: Node
    is_named: bool

    @property
    def is_walked(self) -> bool:
        flow = self.node.flow
        return not (self.is_named and (flow.steps or (self.node.callable and flow.each is None)))


@dataclass(slots=True)
class Subtrees:
    """`explore` fills in all but the `roots` and the `callables`."""

    roots: list[Root]
    callables: list[Node] = field(default_factory=list)
    categories: list[Node] = field(default_factory=list)
    # The roots of the subtrees that were taken whole.
    walked: list[Node] = field(default_factory=list)
    # What only skipped playbooks bring in.
    withheld: list[Node] = field(default_factory=list)

    def explore(
        self,
        maps: SkillMaps,
        is_requested: Callable[[str], bool],
        is_ruled_out: Callable[[Node], bool],
    ) -> Iterator[Node]:
        """Each node that is not withheld, once. The two tests are for `--skip` and `when`."""
        seen: set[str] = set()
        beneath_a_root: set[str] = set()
        running: list[Root] = list(self.roots)
        skipped: list[Root] = []
        for roots in (running, skipped):
            for root in roots:
                if root.node.id in beneath_a_root:
                    continue
                is_walked = root.is_walked
                if is_walked and roots is running:
                    self.walked.append(root.node)
                for node in maps.walk(root.node) if is_walked else (root.node,):
                    if is_walked:
                        beneath_a_root.add(node.id)
                    if node.id in seen:
                        continue
                    seen.add(node.id)
                    if not node.callable:
                        self.categories.append(node)
                    if roots is running:
                        yield node
                    elif node.callable:
                        self.withheld.append(node)
                    if node.flow is NO_FLOW or not node.flow.is_playbook:
                        continue
                    is_skipped = is_requested(node.id)
                    if not (node.callable and (is_skipped or is_ruled_out(node))):
                        (skipped if is_skipped else roots).extend(_brought_in_by(maps, node))


def _brought_in_by(maps: SkillMaps, node: Node) -> Iterator[Root]:
    for reference in references_of(node):
        if reference.key in ("includes", "steps") and (target := follow(maps, reference)):
            yield Root(target, is_named=reference.key == "steps")
