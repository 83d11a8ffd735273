"""Finds the directories that a node could declare as outputs, in the place of their files."""

import os
import stat
from collections import Counter
from collections.abc import Collection

from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.ignored_directories import BUILDS, IgnoredDirectories
from swaw_async.supervisor.audit.places import parent_of
from swaw_async.system.files import walk


class OwnDirectories:
    def __init__(self, evidence: Evidence, ignored: IgnoredDirectories) -> None:
        self._evidence, self._ignored = evidence, ignored

    def in_place_of(self, files: Collection[str], number: int) -> list[str]:
        """These files of a node, with a directory for several of them if all in it is its own."""
        counts: Counter[str] = Counter()
        for path in files:
            while path := parent_of(path):
                counts[path] += 1
        # A directory says no more than the one within it that has all its files.
        wider = {parent_of(one) for one in counts if counts[one] == counts[parent_of(one)]}
        whole: set[str] = set()
        for directory in sorted(counts, key=len):
            is_candidate = counts[directory] > 1 and directory not in wider
            if parent_of(directory) in whole or (is_candidate and self._is_own(directory, number)):
                whole.add(directory)
        return sorted(one for one in (*files, *whole) if parent_of(one) not in whole)

    def _is_own(self, directory: str, number: int) -> bool:
        root = os.path.join(self._evidence.places.project, directory)
        # What no node wrote in a build directory is left from an earlier build.
        allowed = {number, None} if self._ignored.holding(BUILDS, directory) else {number}
        try:
            files = (path for path, status in walk(root) if not stat.S_ISDIR(status.st_mode))
            counted = (f"{root}/{path}" for path in files if "__pycache__/" not in path)
            return all(self._writers(path) <= allowed for path in counted)
        except OSError:
            return False

    def _writers(self, path: str) -> set[int | None]:
        if output := self._evidence.declared_output(path):
            return {output.node}
        accesses = self._evidence.log.of_path(path)
        return {one.node for one in accesses if one.kinds & kind.LEFT} or {None}
