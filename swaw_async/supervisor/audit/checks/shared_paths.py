"""Finds the paths that several nodes use, of which one changes them."""

import bisect
import functools
import itertools
import os
from collections.abc import Iterator, Sequence

from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access
from swaw_async.supervisor.audit.checks.conflicts import Conflicts, Use
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.checks.hard_links import HardLinks
from swaw_async.supervisor.audit.checks.imports import Imports
from swaw_async.supervisor.audit.checks.looks import MORE_THAN_A_LOOK, WRITTEN, Looks
from swaw_async.supervisor.audit.checks.shared_directories import SharedDirectories

_READING = kind.READ | kind.READ_BY_GIT | kind.FOLLOWED


def _having(accesses: Sequence[Access], kinds: int, without: int = 0) -> list[Access]:
    return [one for one in accesses if one.kinds & kinds and not one.kinds & without]


def _neighbours(these: list[Access], those: list[Access]) -> Iterator[tuple[Access, Access]]:
    """Each of `these` with the two of `those` that began just before and just after it.

    If `those` are in order among themselves, that decides for all of them, in far less time.
    """
    for one in these if those else ():
        start = bisect.bisect_left(those, one.node, key=lambda other: other.node)
        end = bisect.bisect_right(those, one.node, key=lambda other: other.node)
        for other in (*those[max(0, start - 1) : start], *those[end : end + 1]):
            yield one, other


class SharedPaths:
    def __init__(self, evidence: Evidence, conflicts: Conflicts) -> None:
        self._evidence, self._log, self._conflicts = evidence, evidence.log, conflicts
        self._looks = Looks(self._log)
        self._directories = SharedDirectories(evidence, conflicts, self._looks)
        self._imports = Imports(evidence, conflicts)
        self._hard_links = HardLinks(self._log)

    def check(self) -> None:
        for path, own in self._log.by_path():
            accesses = self._hard_links.with_other_names(path, own)
            if path.endswith(".py"):
                for writing in _having(own, kind.LEFT):
                    self._imports.check(writing)
            if len(accesses) == 1 and accesses[0].kinds & WRITTEN:
                continue
            if os.path.isdir(path) and not os.path.islink(path):
                self._directories.check(path, accesses)
            else:
                self._check_file(path, accesses)
                # What is gone may have been a directory.
                for removal in _having(own, kind.TRIED_TO_REMOVE, without=kind.OWN | kind.READ):
                    self._directories.check_removal(removal)

    def _check_file(self, path: str, accesses: list[Access]) -> None:
        writers = _having(accesses, kind.LEFT) or self._declared_writer(path, accesses)
        removers = _having(accesses, kind.REMOVED, without=WRITTEN)
        if removers and not writers:  # They may have taken it while its writer still ran.
            writers = _having(accesses, kind.VANISHED)
        if not (writers or removers or _having(accesses, kind.TEMPORARY)):
            return
        consider = functools.partial(self._conflicts.consider, path=path)
        readers = _having(accesses, _READING, without=kind.LEFT)
        looks = _having(accesses, kind.FOUND | kind.MISSED, MORE_THAN_A_LOOK | _READING)
        looks = [one for one in looks if not self._looks.is_passing(one)]
        cleaners = _having(accesses, kind.REMOVED | kind.TRIED_TO_REMOVE, WRITTEN | kind.READ)
        # Such a cleaner is told to come before the writer, and so before the readers too.
        racing = {
            cleaner.node
            for cleaner, writer in _neighbours(cleaners, writers)
            if not self._evidence.are_ordered(cleaner.node, writer.node)
        }
        removers = [one for one in removers if one.node not in racing]
        for use, users in ((Use.READ, readers), (Use.LOOKED_FOR, looks)):
            for user, writer in _neighbours(users, writers):
                self._conflicts.consider_use(use, writer.node, user, path)
            for user, remover in _neighbours(users, removers):
                consider(Use.REMOVED_AFTER_READ, user.node, remover.node)
        filled = _having(accesses, WRITTEN, without=kind.LEFT_EMPTY)
        # It makes no difference which of two nodes has touched a file last.
        emptied = _having(accesses, kind.LEFT_EMPTY)
        for first, second in (*itertools.pairwise(filled), *_neighbours(emptied, filled)):
            if first.kinds & kind.READ and not second.kinds & kind.READ:
                first, second = second, first
            consider(Use.WROTE_TOO, first.node, second.node)
        for cleaner, writer in _neighbours(cleaners, writers):
            consider(Use.WROTE_AFTER_REMOVAL, cleaner.node, writer.node)

    def _declared_writer(self, path: str, accesses: list[Access]) -> list[Access]:
        """An output counts as written even if its tool found nothing to do, or swaw copied it."""
        output = self._evidence.declared_output(path)
        was_there = _having(accesses, kind.READ | kind.FOUND, without=kind.TEMPORARY)
        if output is None or not (was_there or output.path == path):
            return []
        return [Access(output.node, path, kind.LEFT, 0)]
