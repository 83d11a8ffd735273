"""Finds the nodes that depend on a directory, and never name the file that another puts there."""

import contextlib
import functools
import os
from collections.abc import Sequence

from swaw_async.protocol.names import is_within
from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access
from swaw_async.supervisor.audit.checks.conflicts import Conflicts, Use
from swaw_async.supervisor.audit.checks.coverage import is_among
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.looks import MORE_THAN_A_LOOK, Looks
from swaw_async.supervisor.audit.places import parent_of

# tar opens a directory as it does a file, which counts as reading it.
_AT_WORK = MORE_THAN_A_LOOK & ~kind.READ


def _ending(path: str) -> str:
    return os.path.splitext(path)[1]


class SharedDirectories:
    def __init__(self, evidence: Evidence, conflicts: Conflicts, looks: Looks) -> None:
        self._evidence, self._log = evidence, evidence.log
        self._conflicts, self._looks = conflicts, looks
        self._writers_beneath = functools.lru_cache(maxsize=1)(self._find_writers_beneath)

    def check(self, path: str, accesses: Sequence[Access]) -> None:
        for access in accesses:
            if access.kinds & kind.NOT_ENTERED:
                self._check_listing(access)
            elif access.kinds & kind.MADE_DIRECTORY:
                self._check_making(access, {one.node for one in accesses})
            elif access.kinds & kind.TRIED_TO_REMOVE:
                self.check_removal(access)
            elif access.kinds & (kind.MISSED | kind.LISTED) and not access.kinds & _AT_WORK:
                self._check_listing(access)

    def _check_making(self, making: Access, aware: set[int]) -> None:
        """`aware` are the nodes that made sure of the directory, or at least looked at it."""
        directory = making.path
        for one in self._log.beneath(directory, kind.LEFT | kind.TRIED_TO_WRITE):
            if one.node not in aware and parent_of(one.path) == directory:
                aware.add(one.node)
                # swaw makes the directory of an output.
                outputs = (output.path for output in self._evidence.outputs_of(one.node))
                if not any(is_within(path, directory) for path in outputs):
                    self._conflicts.consider_use(Use.USED_DIRECTORY, making.node, one, directory)

    def check_removal(self, removal: Access) -> None:
        path, output = removal.path, self._evidence.declared_output(removal.path)
        writings = self._log.beneath(path, kind.LEFT | kind.TRIED_TO_WRITE)
        for writer in [output.node] if output else {one.node for one in writings}:
            self._conflicts.consider(Use.WROTE_AFTER_REMOVAL, removal.node, writer, path)

    def _check_listing(self, listing: Access) -> None:
        path, node = listing.path, listing.node
        if path == self._evidence.places.project:
            return
        works_there = any(self._log.beneath(path, kind.CHANGED, node))
        if works_there and not listing.kinds & kind.NOT_ENTERED:
            return
        is_passing = self._looks.is_passing(listing)
        use = Use.LOOKED_FOR if listing.kinds & kind.MISSED else Use.LISTED
        if output := self._evidence.declared_output(path):
            if not is_passing:
                self._conflicts.consider_use(use, output.node, listing, path)
        elif self._evidence.traced[node].item is None:
            later = [one for one in self._writers_beneath(path) if one.at > listing.at]
            if later and not listing.kinds & (kind.MISSED | kind.LISTED_EMPTY):
                self._check_later_files(listing, later, is_passing=is_passing)
            elif not is_passing:
                for writer in dict.fromkeys(one.node for one in later):
                    self._conflicts.consider_use(use, writer, listing, path)

    def _check_later_files(
        self, listing: Access, later: Sequence[Access], *, is_passing: bool
    ) -> None:
        """A node that read a directory's files may have meant those that came afterwards too."""
        directory = listing.path
        read = self._log.beneath(directory, kind.READ, listing.node)
        # Python lists the directory of its script, and of every module that it imports.
        inside = [
            one
            for one in read
            if parent_of(one.path) == directory and not one.kinds & kind.IMPORTED
        ]
        is_walk_that_reads = any(one.kinds & kind.READ_BY_LISTER for one in inside)
        if is_passing and not is_walk_that_reads:
            return
        taken = {one.path for one in inside}
        endings = set(map(_ending, taken))
        if not taken or (len(taken) == 1 and endings == {".py"}):
            return
        known = taken | {one.path for one in later}
        took_all = is_walk_that_reads and self._holds_only(directory, known)
        sources = self._evidence.traced[listing.node].contract.sources
        for one in later:
            name, slash, _ = one.path[len(directory) + 1 :].partition("/")
            if slash:
                is_new = self._log.kinds(one.node, f"{directory}/{name}") & kind.MADE_DIRECTORY
                may_be_meant = took_all and bool(is_new)
            else:
                may_be_meant = took_all or _ending(name) in endings
            if may_be_meant and is_among(sources, self._evidence.places, one.path):
                self._conflicts.consider_use(Use.LISTED, one.node, listing, directory)
            elif may_be_meant:
                self._conflicts.consider_use(Use.MAY_HAVE_MISSED, one.node, listing, one.path)

    def _holds_only(self, directory: str, files: set[str]) -> bool:
        """Whether it has no other file, hidden ones aside."""
        with contextlib.suppress(OSError), os.scandir(directory) as entries:
            shown = (one for one in entries if one.is_file() and not one.name.startswith("."))
            return all(one.path in files for one in shown)
        return False

    def _find_writers_beneath(self, directory: str) -> list[Access]:
        return list(self._log.beneath(directory, kind.LEFT))
