"""Finds the Python modules that a node wanted before they were written.

Python looks for a module in a listing of its directory, so the trace never has the name.
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterator

from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access
from swaw_async.supervisor.audit.checks.conflicts import Conflicts, Use
from swaw_async.supervisor.audit.checks.evidence import Evidence
from swaw_async.supervisor.audit.places import parent_of

_IMPORT = re.compile(
    r"""(?:^|[;:'"])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[\w., \t]+)"""
    r"|\bpython[\d.]* -m ([\w.]+)",
    re.MULTILINE,
)
_MOST_CHARACTERS = 1024 * 1024


def _names_imported_by(text: str) -> set[str]:
    return {name for found in _IMPORT.findall(text) for name in re.findall(r"\w+", " ".join(found))}


class Imports:
    def __init__(self, evidence: Evidence, conflicts: Conflicts) -> None:
        self._evidence, self._log, self._conflicts = evidence, evidence.log, conflicts
        self._lacked_by = functools.lru_cache(maxsize=256)(self._find_lacked)

    def check(self, writing: Access) -> None:
        """Takes the writing of a module, which may also have begun a package."""
        for entry in self._new_entries(writing):
            name = os.path.basename(entry).removesuffix(".py")
            for listing in self._log.of_path(parent_of(entry)):
                is_earlier = listing.kinds & kind.LISTED and listing.at < writing.at
                if is_earlier and name in self._lacked_by(listing.node):
                    self._conflicts.consider_use(Use.LOOKED_FOR, writing.node, listing, entry)

    def _new_entries(self, writing: Access) -> Iterator[str]:
        yield (entry := writing.path)
        while self._log.kinds(writing.node, entry := parent_of(entry)) & kind.MADE_DIRECTORY:
            yield entry

    def _find_lacked(self, number: int) -> set[str]:
        """The names that a node's script and modules import, but for those that it found."""
        node = self._evidence.traced[number]
        names, found = _names_imported_by(" ".join(node.arguments)), set[str]()
        for one in self._log.of_node(number, kind.READ):
            if one.path.endswith(".py"):
                found.update(one.path.removesuffix(".py").split("/")[-2:])
                if "/site-packages/" not in one.path:
                    with contextlib.suppress(OSError), open(one.path, errors="replace") as file:
                        names |= _names_imported_by(file.read(_MOST_CHARACTERS))
        return names - found
