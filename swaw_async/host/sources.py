"""Notices that the package on disk is no longer the one that was imported."""

import os
from collections.abc import Iterator


def package_files(package: str) -> Iterator[str]:
    for directory, subdirectories, names in os.walk(package):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for name in sorted(names):
            if not name.startswith((".", "#")) and not name.endswith(("~", ".pyc")):
                yield os.path.join(directory, name)


class SourceStamp:
    """An installer replaces every file, so one tells. In a checkout, any of them may be edited."""

    def __init__(self, package: str) -> None:
        is_installed = os.path.basename(os.path.dirname(package)).endswith("-packages")
        only = [os.path.join(package, "__init__.py")]
        self._paths = list(map(os.fsencode, only if is_installed else package_files(package)))
        self._stamp = self._read()

    def _read(self) -> list[tuple[int, int, int]] | None:
        try:
            return [(s.st_ino, s.st_size, s.st_mtime_ns) for s in map(os.stat, self._paths)]
        except (FileNotFoundError, NotADirectoryError):
            return None

    def has_changed(self) -> bool:
        return self._read() != self._stamp
