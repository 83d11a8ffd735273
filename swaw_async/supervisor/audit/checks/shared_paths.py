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
from swaw_async.supervisor.audit.places import parent_of

_SEEN = kind.FOUND | kind.LISTED
_WRITTEN = kind.LEFT | kind.TEMPORARY
_MORE_THAN_A_LOOK = (
    kind.READ | kind.CHANGED | kind.TRIED_TO_REMOVE | kind.TRIED_TO_MAKE_DIRECTORY | _WRITTEN
)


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
        self._merely_seen = functools.lru_cache(maxsize=1024)(self._find_merely_seen)
        self._writers_beneath = functools.lru_cache(maxsize=1)(self._find_writers_beneath)
        self._hard_links = HardLinks(self._log)

    def check(self) -> None:
        for path, own in self._log.by_path():
            accesses = self._hard_links.with_other_names(path, own)
            if len(accesses) == 1 and accesses[0].kinds & _WRITTEN:
                continue
            if os.path.isdir(path) and not os.path.islink(path):
                self._check_directory(path, accesses)
            else:
                self._check_file(path, accesses)

    def _check_file(self, path: str, accesses: list[Access]) -> None:
        writers = _having(accesses, kind.LEFT) or self._declared_writer(path, accesses)
        removers = _having(accesses, kind.REMOVED, without=_WRITTEN)
        if not (writers or removers or _having(accesses, kind.TEMPORARY)):
            return
        consider = functools.partial(self._conflicts.consider, path=path)
        readers = _having(accesses, kind.READ | kind.FOLLOWED, without=kind.LEFT)
        looks = _having(accesses, kind.FOUND | kind.MISSED, _MORE_THAN_A_LOOK | kind.FOLLOWED)
        looks = [one for one in looks if one.kinds & kind.MISSED or not self._is_passing(one)]
        for use, users in ((Use.READ, readers), (Use.LOOKED_FOR, looks)):
            for user, writer in _neighbours(users, writers):
                consider(use, writer.node, user.node)
            for user, remover in _neighbours(users, removers):
                consider(Use.REMOVED_AFTER_READ, user.node, remover.node)
        filled = _having(accesses, _WRITTEN, without=kind.LEFT_EMPTY)
        # It makes no difference which of two nodes has touched a file last.
        emptied = _having(accesses, kind.LEFT_EMPTY)
        for first, second in (*itertools.pairwise(filled), *_neighbours(emptied, filled)):
            if first.kinds & kind.READ and not second.kinds & kind.READ:
                first, second = second, first
            consider(Use.WROTE_TOO, first.node, second.node)
        cleaners = _having(accesses, kind.REMOVED | kind.TRIED_TO_REMOVE, _WRITTEN | kind.READ)
        for cleaner, writer in _neighbours(cleaners, writers):
            consider(Use.WROTE_AFTER_REMOVAL, cleaner.node, writer.node)

    def _declared_writer(self, path: str, accesses: list[Access]) -> list[Access]:
        """An output counts as written even if its tool found nothing to do, or swaw copied it."""
        output = self._evidence.declared_output(path)
        was_there = _having(accesses, kind.READ | kind.FOUND, without=kind.TEMPORARY)
        if output is None or not (was_there or output.path == path):
            return []
        return [Access(output.node, path, kind.LEFT, 0)]

    def _is_passing(self, access: Access) -> bool:
        """Whether a node only came by a path as it went through a directory, as `ls -l` does."""
        node, parent = access.node, parent_of(access.path)
        if not self._log.kinds(node, parent) & kind.LISTED:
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
        for one in self._log.beneath(directory, _SEEN, node):
            if parent_of(one.path) == directory and not one.kinds & _MORE_THAN_A_LOOK:
                counts[os.path.isdir(one.path)] += 1
        return counts

    def _check_directory(self, path: str, accesses: list[Access]) -> None:
        """A node that takes whatever a directory holds may never name the file that it lacked."""
        output = self._evidence.declared_output(path)
        makers = [output.node] if output else []
        for access in _having(accesses, kind.TRIED_TO_REMOVE, without=kind.MADE_DIRECTORY):
            for writer in makers or {one.node for one in self._writers_beneath(path)}:
                self._conflicts.consider(Use.WROTE_AFTER_REMOVAL, access.node, writer, path)
        for access in _having(accesses, kind.MISSED | kind.LISTED, without=_MORE_THAN_A_LOOK):
            is_missed = access.kinds & kind.MISSED
            if path == self._evidence.places.project or (
                not is_missed and self._is_passing(access)
            ):
                continue
            if next(self._log.beneath(path, kind.CHANGED, access.node), None):
                continue  # It works there itself.
            if output:
                use = Use.LOOKED_FOR if is_missed else Use.LISTED
                self._conflicts.consider(use, output.node, access.node, path)
            elif self._evidence.traced[access.node].item is None:
                self._check_later_files(access)

    def _check_later_files(self, listing: Access) -> None:
        """Finds the files that came into a directory after a node had looked there."""
        directory, node = listing.path, listing.node
        later = [one for one in self._writers_beneath(directory) if one.at > listing.at]
        if not later:
            return
        if listing.kinds & (kind.MISSED | kind.LISTED_EMPTY):
            use = Use.LOOKED_FOR if listing.kinds & kind.MISSED else Use.LISTED
            for writer in dict.fromkeys(one.node for one in later):
                self._conflicts.consider(use, writer, node, directory)
            return
        read = (one.path for one in self._log.beneath(directory, kind.READ, node))
        # Python lists the directory of every module that it imports.
        endings = {_kind_of_name(path) for path in read} - {(directory, ".py")}
        for one in later:
            if _kind_of_name(one.path) in endings and parent_of(one.path) == directory:
                self._conflicts.consider(Use.MAY_HAVE_MISSED, one.node, node, one.path)

    def _find_writers_beneath(self, directory: str) -> list[Access]:
        return list(self._log.beneath(directory, kind.LEFT))


def _kind_of_name(path: str) -> tuple[str, str]:
    return parent_of(path), os.path.splitext(path)[1]
