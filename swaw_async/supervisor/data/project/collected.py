"""Where a node's `collect` outputs lie in the project."""

import os
import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.names import is_within
from swaw_async.system.files import under
from swaw_async.system.listings import Listing

# The listing of each output, by its name.
Listings = Mapping[str, Listing]
BYTECODE = "__pycache__"


class Collected(NamedTuple):
    """The output `name`. `path` is relative to the project, and `root` is absolute."""

    name: str
    path: str
    root: str
    exclude: tuple[str, ...]

    def shown(self, relative: str) -> str:
        """The project's name for a path in the output."""
        return f"{self.path}/{relative}" if relative else self.path

    def statuses(self, hasher: Hasher) -> Mapping[str, os.stat_result]:
        return hasher.statuses(self.root, self.exclude) if os.path.exists(self.root) else {}

    def holds(self, path: str) -> bool:
        excluded = (self.shown(name) for name in self.exclude)
        return is_within(path, self.path) and not any(is_within(path, one) for one in excluded)


def outermost_collected(project: str, node: PlanNode) -> list[Collected]:
    """The collected outputs that lie in no other. Restoring them restores all."""
    declared = node.contract.outputs
    paths = {name: posixpath.normpath(one.collect) for name, one in declared.items() if one.collect}
    found: list[Collected] = []
    for name, path in sorted(paths.items(), key=lambda item: len(item[1])):
        if not any(outer.holds(path) for outer in found):
            found.append(Collected(name, path, under(project, path), declared[name].exclude))
    return found


def is_bytecode(relative: str) -> bool:
    """Python writes these wherever a later node imports from, and checks them by itself."""
    return BYTECODE in relative and BYTECODE in relative.split("/")
