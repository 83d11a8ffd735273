"""Tells installed dependencies and build directories from the project's own files."""

import functools
import os
from typing import NamedTuple

from swaw_async.home.sources.git_ignore import IgnoreRules, rules_from_above
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.names import IGNORE_FILE
from swaw_async.supervisor.audit.places import parent_of
from swaw_async.supervisor.watching.repository import users_ignore_file


class Sort(NamedTuple):
    """A directory is of a sort if it has one of these names, or holds one of these files."""

    names: tuple[str, ...]
    marks: tuple[str, ...]


DEPENDENCIES = Sort(
    (
        *(".venv", "venv", ".tox", ".nox", ".pixi", "site-packages", "__pypackages__"),
        *("node_modules", "bower_components", ".yarn", ".pnpm-store"),
        *("vendor", ".bundle", "deps", "third_party", "Pods", "renv", ".terraform"),
    ),
    ("pyvenv.cfg", "conda-meta"),
)
BUILDS = Sort(
    ("build", "_build", ".build", "target", "obj", ".gradle", ".next", ".nuxt", ".svelte-kit"),
    ("CMakeCache.txt", "build.ninja", ".rustc_info.json"),
)


class IgnoredDirectories:
    """Not all that git ignores counts: a stale `data/` gives a wrong result like any source."""

    def __init__(self, project: str, caller: Caller) -> None:
        self._project, self._caller = project, caller
        self._rules = functools.cache(self._find_rules)
        self.holding = functools.cache(self._find_holding)

    def _find_holding(self, sort: Sort, directory: str) -> str | None:
        """The directory of this sort at or above one of the project, if there is any."""
        if not directory:
            return None
        if above := self.holding(sort, parent_of(directory)):
            return above
        marks = (f"{self._project}/{directory}/{mark}" for mark in sort.marks)
        if not (os.path.basename(directory) in sort.names or any(map(os.path.exists, marks))):
            return None
        rules = self._rules(directory)
        # uv and newer Pythons put a rule for everything into the environment itself.
        is_ignored = rules is None or rules.ignores(IGNORE_FILE, is_directory=False)
        return directory if is_ignored else None

    def _find_rules(self, directory: str) -> IgnoreRules | None:
        """The rules within a directory, or None if git ignores that as a whole."""
        if not directory:
            rules = rules_from_above(self._project, users_ignore_file(self._project, self._caller))
        else:
            above, name = self._rules(parent_of(directory)), os.path.basename(directory)
            if above is None or above.ignores(name, is_directory=True):
                return None
            rules = above.beneath(name)
        return rules.with_file(os.path.join(self._project, directory, IGNORE_FILE))
