"""Finds the files that patterns match. Links are followed, but no directory is listed twice."""

import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from swaw_async.home.sources.patterns import Patterns, Progress
from swaw_async.protocol.settings import Contract
from swaw_async.system.files import is_link, under
from swaw_async.system.trees import Check, never_stop

_NAMES_BETWEEN_CHECKS = 128


class Barred(NamedTuple):
    """Real paths that a walk passes over, unless a pattern spells one out.

    The DataHome changes with every Run, and a node's own outputs with every attempt.
    """

    home: str
    outputs: tuple[str, ...] = ()

    def with_outputs(self, project: str, contract: Contract) -> "Barred":
        paths = []
        for output in contract.outputs.values():
            if output.collect is not None:
                parent, name = os.path.split(os.path.normpath(under(project, output.collect)))
                paths.append(os.path.join(os.path.realpath(parent), name))
                if os.path.islink(paths[-1]):
                    paths.append(os.path.realpath(paths[-1]))
        return Barred(self.home, tuple(paths)) if paths else self

    def has_output(self, real_path: str) -> bool:
        return any(real_path == one or real_path.startswith(one + os.sep) for one in self.outputs)


class Directory(NamedTuple):
    """A directory that was looked into. `prefix` is its relative path with a slash, or empty."""

    prefix: str
    real_path: str
    progress: Progress
    mtime_ns: int


class Walk:
    """One walk from `root`. Paths are relative and slash-separated, and fill in as it goes on."""

    def __init__(
        self, root: str, patterns: Patterns, barred: Barred, check: Check = never_stop
    ) -> None:
        self.files: dict[str, os.stat_result] = {}
        self.directories: list[Directory] = []
        self.links: dict[str, str] = {}
        # For each further path to a directory, the prefix under which its files are found.
        self.aliases: dict[str, str] = {}
        # The patterns that match a file.
        self.matched: set[str] = set()
        self.root, self.barred = root, barred
        self._patterns, self._check = patterns, check
        self._barred_names: dict[str, set[str]] = {}
        for path in (barred.home, *barred.outputs):
            directory, name = os.path.split(path)
            self._barred_names.setdefault(directory, set()).add(name)

    def complete(self) -> "Walk":
        for _ in self._steps():
            pass
        return self

    def finds_any(self) -> bool:
        """Whether any file matches. The walk ends as soon as one does."""
        return any(self.files for _ in self._steps())

    def progress_at(self, directory: Directory, name: str) -> Progress | None:
        if name in self._barred_names.get(directory.real_path, ()):
            return directory.progress.after_barred(name)
        return directory.progress.after(name)

    def _steps(self) -> Iterator[None]:
        """Walks depth first and in order of name, so that the same path always comes first."""
        if self._patterns.start is None:
            return
        real_root = os.path.realpath(self.root)
        pending = [Directory("", real_root, self._patterns.start, os.stat(real_root).st_mtime_ns)]
        first_prefixes: dict[tuple[str, Progress], str] = {}
        while pending:
            directory = pending.pop()
            first = first_prefixes.setdefault(directory[1:3], directory.prefix)
            if first != directory.prefix:
                self.aliases[directory.prefix] = first
                continue
            self.directories.append(directory)
            found: list[Directory] = []
            names = self._names_in(directory)
            for start in range(0, len(names), _NAMES_BETWEEN_CHECKS):
                self._check()
                self._look_at(directory, names[start : start + _NAMES_BETWEEN_CHECKS], found)
                yield
            pending += reversed(found)

    def _names_in(self, directory: Directory) -> list[str]:
        if not directory.progress.needs_listing:
            return sorted(directory.progress.names)
        try:
            return sorted(os.listdir(directory.real_path))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _look_at(self, directory: Directory, names: list[str], found: list[Directory]) -> None:
        inside = os.path.join(directory.real_path, "")
        for name in names:
            progress = self.progress_at(directory, name)
            if progress is None:
                continue
            relative, path = directory.prefix + name, inside + name
            try:
                status = os.lstat(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            if not stat.S_ISREG(status.st_mode) and is_link(status):
                self.links[relative] = os.readlink(path)
                path = os.path.realpath(path)
                if path == self.barred.home or self.barred.has_output(path):
                    progress = directory.progress.after_barred(name)
                if progress is None or not os.path.exists(path):
                    continue
                status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                found.append(Directory(relative + "/", path, progress, status.st_mtime_ns))
            elif progress.matched and stat.S_ISREG(status.st_mode):
                self.files[relative] = status
                self.matched |= progress.matched
