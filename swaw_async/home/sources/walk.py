"""Finds the files that patterns match. Links are followed, but no directory is listed twice."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from typing import NamedTuple

from swaw_async.home.sources.patterns import Patterns, Progress
from swaw_async.protocol.settings import Contract
from swaw_async.system.files import is_link, status_of, under
from swaw_async.system.long_paths import at_any_depth
from swaw_async.system.trees import Check, never_stop

# For more names than this, it is quicker to open their directory than to look up each path.
_WORTH_OPENING = 4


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

    def lies_in(self, real_directory: str) -> bool:
        """Whether one of the outputs lies beneath a directory, which may be made for it."""
        return any(one.startswith(real_directory + os.sep) for one in self.outputs)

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

    def __init__(self, root: str, patterns: Patterns, barred: Barred) -> None:
        self.files: dict[str, os.stat_result] = {}
        self.directories: list[Directory] = []
        # The text of each link that was met, and the matching directories that hold nothing.
        self.links: dict[str, str] = {}
        self.empty_directories: list[str] = []
        # Those of the links that match, and are no way to one of the barred paths.
        self.matching_links: list[str] = []
        # For each further path to a directory, the prefix under which its files are found.
        self.aliases: dict[str, str] = {}
        # The patterns that match a file.
        self.matched: set[str] = set()
        self.root, self.barred = root, barred
        self._patterns = patterns
        self._barred_names: dict[str, set[str]] = {}
        for path in (barred.home, *barred.outputs):
            directory, name = os.path.split(path)
            self._barred_names.setdefault(directory, set()).add(name)

    def complete(self, check: Check = never_stop) -> "Walk":
        for _ in self.steps():
            check()
        return self

    def finds_any(self) -> bool:
        """Whether any file matches. The walk ends as soon as one does."""
        return any(self.files for _ in self.steps(names_at_once=4))

    def is_same_with(self, barred: Barred) -> bool:
        """Whether this finished walk would have found the same, had other paths been barred."""
        differing = set(barred.outputs).symmetric_difference(self.barred.outputs)
        if differing and (self.links or self.empty_directories):
            return False
        for path in differing:
            parent, name = os.path.split(path)
            if any(
                one.real_path == parent and one.progress.after(name) for one in self.directories
            ):
                return False
        return True

    def progress_at(self, directory: Directory, name: str) -> Progress | None:
        if name in self._barred_names.get(directory.real_path, ()):
            return directory.progress.after_barred(name)
        return directory.progress.after(name)

    def steps(self, names_at_once: int = 256) -> Iterator[None]:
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
            for progress, names in self._names_in(directory).items():
                for start in range(0, len(names), names_at_once):
                    found += self._look_at(
                        directory, names[start : start + names_at_once], progress
                    )
                    yield
            yield
            pending += sorted(found, key=lambda one: one.prefix, reverse=True)

    def _names_in(self, directory: Directory) -> dict[Progress, list[str]]:
        """The names that may lead to a match, grouped by how far they get."""
        names = sorted(directory.progress.names)
        if directory.progress.needs_listing:
            try:
                names = sorted(at_any_depth(os.listdir, directory.real_path))
            except (FileNotFoundError, NotADirectoryError):
                return {}
            if (
                not names
                and directory.progress.matched
                and not self.barred.lies_in(directory.real_path)
            ):
                self.empty_directories.append(directory.prefix)
        # In most directories every name fares alike, which saves asking about each.
        usual = directory.progress.after_any_name()
        unusual = {*self._patterns.passed_over, *self._barred_names.get(directory.real_path, ())}
        if usual is not None and unusual.isdisjoint(names):
            return {usual: names}
        groups: dict[Progress, list[str]] = {}
        for name in names:
            if progress := self.progress_at(directory, name):
                groups.setdefault(progress, []).append(name)
        return groups

    def _look_at(
        self, directory: Directory, names: list[str], progress: Progress
    ) -> list[Directory]:
        """Takes the files among these names, and returns the directories."""
        statuses = at_any_depth(lambda path: _statuses(path, names), directory.real_path)
        prefix, is_file = directory.prefix, stat.S_ISREG
        files = {prefix + name: one for name, one in statuses if is_file(one.st_mode)}
        if files and progress.matched:
            self.files |= files
            self.matched |= progress.matched
        if len(files) == len(statuses):
            return []
        others = ((name, one) for name, one in statuses if not is_file(one.st_mode))
        found = (self._follow(directory, name, one, progress) for name, one in others)
        return [one for one in found if one is not None]

    def _follow(
        self, directory: Directory, name: str, status: os.stat_result, progress: Progress | None
    ) -> Directory | None:
        """Takes the file that a link leads to, or returns the directory that a name stands for."""
        relative, path = directory.prefix + name, os.path.join(directory.real_path, name)
        if is_link(status):
            self.links[relative] = at_any_depth(os.readlink, path)
            path = os.path.realpath(path)
            if path == self.barred.home or self.barred.has_output(path):
                progress = directory.progress.after_barred(name)
            if progress is not None and progress.matched:
                self.matching_links.append(relative)
            if not at_any_depth(os.path.exists, path):
                return None
            status = at_any_depth(os.stat, path)
            if stat.S_ISDIR(status.st_mode):
                os.lstat(path)  # It raises if the path is too long to resolve, and so may loop.
        if progress is not None and stat.S_ISDIR(status.st_mode):
            return Directory(relative + "/", path, progress, status.st_mtime_ns)
        if progress is not None and progress.matched and stat.S_ISREG(status.st_mode):
            self.files[relative] = status
            self.matched |= progress.matched
        return None


def _statuses(directory: str, names: list[str]) -> list[tuple[str, os.stat_result]]:
    """The status of each name that exists. This is most of the time that a Run of hits takes."""
    if sys.platform != "win32" and len(names) > _WORTH_OPENING:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
            try:
                return [(name, os.lstat(name, dir_fd=descriptor)) for name in names]
            finally:
                os.close(descriptor)
    found = ((name, status_of(os.path.join(directory, name))) for name in names)
    return [(name, status) for name, status in found if status is not None]
