"""Tells installed dependencies, such as a `.venv`, from the project's own files."""

import functools
import os

from swaw_async.home.sources.git_ignore import IgnoreRules, rules_from_above
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.names import IGNORE_FILE
from swaw_async.supervisor.audit.places import parent_of
from swaw_async.supervisor.watching.repository import users_ignore_file

_NAMES = frozenset(
    (
        *(".venv", "venv", ".tox", ".nox", ".pixi", "site-packages", "__pypackages__"),
        *("node_modules", "bower_components", ".yarn", ".pnpm-store"),
        *("vendor", ".bundle", "deps", "third_party", "Pods", "renv", ".terraform"),
    )
)
# An environment of Python or of conda may have any name.
_MARKS = ("pyvenv.cfg", "conda-meta")


class Dependencies:
    """Not all that git ignores counts: a stale `build/` or `data/` gives a wrong result too."""

    def __init__(self, project: str, caller: Caller) -> None:
        self._project, self._caller = project, caller
        self._rules = functools.cache(self._find_rules)
        self.holding = functools.cache(self._find_holding)

    def _find_holding(self, directory: str) -> str | None:
        """The directory of dependencies at or above one of the project, if there is any."""
        if not directory:
            return None
        if above := self.holding(parent_of(directory)):
            return above
        marks = (f"{self._project}/{directory}/{mark}" for mark in _MARKS)
        is_installed = os.path.basename(directory) in _NAMES or any(map(os.path.exists, marks))
        if not is_installed:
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
