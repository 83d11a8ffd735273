"""Notices that the package on disk is no longer the one that was imported."""

import os

from swaw_async.client.sandbox import package_files


class SourceStamp:
    def __init__(self, package: str) -> None:
        is_installed = os.path.basename(os.path.dirname(package)).endswith("-packages")
        # An installer replaces every file, so one tells. In a checkout, any may be edited.
        paths = [os.path.join(package, "__init__.py")] if is_installed else package_files(package)
        self._paths = list(map(os.fsencode, paths))
        self._stamp = self._read()

    def _read(self) -> list[tuple[int, int, int]] | None:
        try:
            return [(s.st_ino, s.st_size, s.st_mtime_ns) for s in map(os.stat, self._paths)]
        except (FileNotFoundError, NotADirectoryError):
            return None

    def has_changed(self) -> bool:
        return self._read() != self._stamp
