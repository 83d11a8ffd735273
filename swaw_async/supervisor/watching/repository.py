"""What git says about a project. It blocks, and finds nothing without git or a repository."""

import os

from swaw_async.home.git import ask_git
from swaw_async.protocol.caller import Caller


class TrackedFiles:
    """`paths` are the real paths in git's index."""

    def __init__(self, project: str, caller: Caller) -> None:
        root = os.path.realpath(project)
        self.paths = {root + os.sep + name for name in _ask(project, caller, "ls-files", "-z")}
        self._endings_in: dict[str, set[str]] = {}
        for path in self.paths:
            self._endings_in.setdefault(os.path.dirname(path), set()).add(os.path.splitext(path)[1])
        self._all_endings = set[str]().union(*self._endings_in.values())

    def has_one_in(self, directory: str) -> bool:
        return directory in self._endings_in

    def has_one_like(self, path: str) -> bool:
        """Whether one beside this file has its ending. In a new directory, any one will do."""
        endings = self._endings_in.get(os.path.dirname(path), self._all_endings)
        return os.path.splitext(path)[1] in endings


def tracked_despite_rules(project: str, caller: Caller) -> list[str]:
    """The files that an ignore rule matches, but that git has all the same."""
    names = _ask(project, caller, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    return [os.path.join(project, name) for name in names]


def users_ignore_file(project: str, caller: Caller) -> str:
    """The file with the user's rules for all repositories."""
    if named := _ask(project, caller, "config", "-z", "--path", "core.excludesFile"):
        return os.path.join(project, named[0])
    environment = caller.environment
    settings = environment.get("XDG_CONFIG_HOME") or f"{environment.get('HOME', '')}/.config"
    return os.path.join(settings, "git", "ignore")


def _ask(project: str, caller: Caller, *words: str) -> list[str]:
    return [name.replace("/", os.sep) for name in ask_git(project, caller, *words) if name]
