"""Lets a write into a file count for each of the file's names."""

import os

from swaw_async.supervisor.audit import accesses as kind
from swaw_async.supervisor.audit.accesses import Access, AccessLog


def _linked_file(path: str) -> tuple[int, int] | None:
    """The identity of a file that has several names."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_nlink > 1 else None


class HardLinks:
    def __init__(self, log: AccessLog) -> None:
        self._writes: dict[tuple[int, int], list[Access]] = {}
        for access in log.having(kind.IN_PLACE):
            if access.kinds & kind.LEFT and (file := _linked_file(access.path)):
                self._writes.setdefault(file, []).append(access)

    def with_other_names(self, path: str, accesses: list[Access]) -> list[Access]:
        """The accesses to a path, and other nodes' writes to that file under another."""
        file = _linked_file(path) if self._writes else None
        # A link that a node has made is that node's work.
        is_made = any(one.kinds & kind.LEFT and not one.kinds & kind.IN_PLACE for one in accesses)
        if file not in self._writes or is_made:
            return accesses
        present = {one.node for one in accesses}
        return sorted([*accesses, *(one for one in self._writes[file] if one.node not in present)])
