"""Tells whether the part of a map that was read is still the same, without reading it again."""

import os
import stat
import time

from swaw_async.system.stamps import Stamp, is_trustworthy, stamp_of


class ReadStamps:
    """The stamp of each file and directory that was read.

    A directory's stamp covers the names and kinds of its entries, but not their content.
    """

    def __init__(self) -> None:
        self._began_ns = time.time_ns()
        self._stamps: dict[str, Stamp] = {}
        # Whether every later change to what was read must show in a stamp.
        self.are_trustworthy = True
        self.file_bytes = 0

    def __len__(self) -> int:
        return len(self._stamps)

    def add(self, path: str) -> None:
        """Call this before reading the path, so that a change during the read shows later."""
        if path in self._stamps or not self.are_trustworthy:
            return
        try:
            status = os.lstat(path)
        except OSError:
            self.are_trustworthy = False
            return
        stamp = self._stamps[path] = stamp_of(status)
        self.are_trustworthy = is_trustworthy(stamp, self._began_ns)
        if stat.S_ISREG(status.st_mode):
            self.file_bytes += status.st_size

    def are_unchanged(self) -> bool:
        if not self.are_trustworthy:
            return False
        try:
            return all(stamp_of(os.lstat(path)) == stamp for path, stamp in self._stamps.items())
        except OSError:
            return False
