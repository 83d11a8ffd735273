"""Keeps the status of the files that are followed, and says which have changed. It blocks."""

import contextlib
import os
import re
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from swaw_async.home.sources.git_ignore import IgnoreRules
from swaw_async.home.sources.patterns import Progress, source_patterns
from swaw_async.protocol.names import IGNORE_FILE
from swaw_async.system.files import is_link

# A set of files: the patterns of `sources`, or UNIGNORED for all that git does not ignore.
FileSet = tuple[str, ...]
UNIGNORED: FileSet = ()
_OF_AN_EDITOR = re.compile(
    r"\..*\.sw[a-px]|.*~|4913|\.#.*|#.*#|.*___jb_(tmp|old)___|.*\.kate-swp|\.DS_Store"
)


class Change(NamedTuple):
    path: str
    sets: frozenset[FileSet]
    was_there: bool
    is_there: bool


class Notifier(Protocol):
    """Is told of each path whose changes must be noticed, before that path is read."""

    def add(self, path: str) -> None: ...

    def remove(self, path: str) -> None: ...


class _File(NamedTuple):
    version: tuple[int, ...]
    sets: frozenset[FileSet]


@dataclass(slots=True)
class _Directory:
    """`above` are the ignore rules without its own, or None if git ignores the directory."""

    path: str
    above: IgnoreRules | None
    progress: Mapping[FileSet, Progress]
    # The real paths of this directory and those on the way to it, by which a circle is known.
    way: tuple[str, ...]
    rules: IgnoreRules | None = None
    files: dict[str, _File] = field(default_factory=dict)
    directories: set[str] = field(default_factory=set)


class FollowedFiles:
    def __init__(self, project: str, home: str, rules: IgnoreRules, notifier: Notifier) -> None:
        self._project, self._real_home = project, os.path.realpath(home)
        self._rules, self._notifier = rules, notifier
        self._directories: dict[str, _Directory] = {}
        self._changes: list[Change] = []
        self.sets: frozenset[FileSet] = frozenset()

    def follow(self, sets: Collection[FileSet]) -> list[Change]:
        """Follows these sets from now on. Returns the changes in those followed before, too."""
        kept, self.sets = self.sets.intersection(sets), frozenset(sets)
        changes = (one._replace(sets=one.sets & kept) for one in self.look_everywhere())
        return [one for one in changes if one.sets]

    def look_everywhere(self) -> list[Change]:
        starts = {one: source_patterns(one).start for one in self.sets if one != UNIGNORED}
        progress = {one: start for one, start in starts.items() if start}
        rules = self._rules if UNIGNORED in self.sets else None
        self._scan([_Directory(self._project, rules, progress, (os.path.realpath(self._project),))])
        return self._take_changes()

    def look_at(self, paths: Iterable[str]) -> list[Change]:
        for path in sorted(paths):
            parent, name = os.path.split(path)
            if directory := self._directories.get(parent):
                self._scan([directory] if name == IGNORE_FILE else self._update(directory, name))
        return self._take_changes()

    def _take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def _scan(self, pending: list[_Directory]) -> None:
        while pending:
            directory = pending.pop()
            if known := self._directories.get(directory.path):
                directory.files, directory.directories = known.files, known.directories
            self._directories[directory.path] = directory
            self._notifier.add(directory.path)
            names = {*directory.files, *directory.directories}
            names.update(*(one.names for one in directory.progress.values()))
            if directory.above is not None:
                ignore_file = os.path.join(directory.path, IGNORE_FILE)
                directory.rules = directory.above.with_file(ignore_file)
            if directory.rules or any(one.needs_listing for one in directory.progress.values()):
                with contextlib.suppress(OSError):
                    names.update(os.listdir(directory.path))
            for name in names:
                pending += self._update(directory, name)

    def _update(self, directory: _Directory, name: str) -> list[_Directory]:
        """Looks at one name. If that is a directory to follow, it is returned to be scanned."""
        path = os.path.join(directory.path, name)
        file = beneath = None
        with contextlib.suppress(OSError):
            file, beneath = self._examine(directory, name, path)
        self._set_file(directory, name, file)
        if beneath is not None:
            directory.directories.add(name)
            return [beneath]
        if name in directory.directories:
            directory.directories.remove(name)
            self._forget(path)
        return []

    def _examine(
        self, directory: _Directory, name: str, path: str
    ) -> tuple[_File | None, _Directory | None]:
        status = os.lstat(path)
        progress = {
            key: found for key, one in directory.progress.items() if (found := one.after(name))
        }
        is_linked = is_link(status)
        is_directory = stat.S_ISDIR(status.st_mode) and not is_linked
        rules = directory.rules
        if rules is not None and rules.ignores(name, is_directory=is_directory):
            rules = None
        if is_linked and os.path.exists(path) and (progress or (rules and os.path.isfile(path))):
            self._notifier.add(path)
            status = os.stat(path)
        if stat.S_ISDIR(status.st_mode) and (progress or is_directory):
            real_path = os.path.realpath(path)
            if real_path == self._real_home:
                barred = ((key, one.after_barred(name)) for key, one in directory.progress.items())
                progress, rules = {key: one for key, one in barred if one}, None
            # As in git, only declared sources reach through a link.
            above = rules.beneath(name) if rules and is_directory else None
            if not (above or progress) or (is_linked and real_path in directory.way):
                return None, None
            return None, _Directory(path, above, progress, (*directory.way, real_path))
        sets = {key for key, one in progress.items() if one.matched}
        if rules is not None:
            sets.add(UNIGNORED)
        is_file = is_linked or stat.S_ISREG(status.st_mode)
        if not (sets and is_file) or _OF_AN_EDITOR.fullmatch(name):
            return None, None
        # A hard link to the file changes its ctime, so that says nothing here.
        version = status.st_size, status.st_ino, status.st_mtime_ns, status.st_mode
        return _File(version, frozenset(sets)), None

    def _set_file(self, directory: _Directory, name: str, new: _File | None) -> None:
        old = directory.files.pop(name, None)
        if new is not None:
            directory.files[name] = new
        if old == new:
            return
        if old and new and old.version == new.version:
            sets = old.sets ^ new.sets
        else:
            sets = frozenset().union(*(one.sets for one in (old, new) if one))
        self._changes.append(Change(os.path.join(directory.path, name), sets, bool(old), bool(new)))

    def _forget(self, path: str) -> None:
        pending = [path]
        while pending:
            directory = self._directories.pop(pending.pop())
            self._notifier.remove(directory.path)
            for name in list(directory.files):
                self._set_file(directory, name, None)
            pending += [os.path.join(directory.path, name) for name in directory.directories]
