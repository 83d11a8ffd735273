"""Tells a look for a path from one that a node takes at everything in a directory."""

import functools
import os

from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access, AccessLog
from swaw_async.supervisor.audit.places import parent_of

WRITTEN = kind.LEFT | kind.TEMPORARY
MORE_THAN_A_LOOK = (
    kind.READ | kind.CHANGED | kind.TRIED_TO_REMOVE | kind.TRIED_TO_MAKE_DIRECTORY | WRITTEN
)


class Looks:
    def __init__(self, log: AccessLog) -> None:
        self._log = log
        self._merely_seen = functools.lru_cache(maxsize=1024)(self._find_merely_seen)

    def is_passing(self, access: Access) -> bool:
        """Whether a node only came by a path as it went through a directory, as `ls -l` does."""
        node, parent = access.node, parent_of(access.path)
        if access.kinds & kind.MISSED or not self._log.kinds(node, parent) & kind.LISTED:
            return False
        if not access.kinds & (kind.TESTED | kind.LISTED):
            return True
        # Python lists the directory of its script, so one listing does not show a walk.
        if self._log.kinds(node, parent_of(parent)) & kind.LISTED:
            return True
        return self._merely_seen(node, parent)[os.path.isdir(access.path)] > 1

    def _find_merely_seen(self, node: int, directory: str) -> dict[bool, int]:
        """How many files, and how many directories, a node saw in a directory and left alone."""
        counts = {False: 0, True: 0}
        for one in self._log.beneath(directory, kind.FOUND | kind.LISTED, node):
            if parent_of(one.path) == directory and not one.kinds & MORE_THAN_A_LOOK:
                counts[os.path.isdir(one.path)] += 1
        return counts
