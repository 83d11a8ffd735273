"""Applies git's ignore rules without git, so that they also hold where there is no repository."""

import contextlib
import os
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from swaw_async.protocol.names import IGNORE_FILE
from swaw_async.system.files import up_to_repository

_NEVER_FOLLOWED = frozenset((".git", ".hg", ".jj", ".svn", "__pycache__"))


class IgnoreRules(NamedTuple):
    """The rules in one directory: each file's, the nearest first, with the way from it to here."""

    files: tuple[tuple[GitIgnoreSpec, str], ...] = ()

    def with_file(self, path: str) -> "IgnoreRules":
        """Adds the rules of a file, if it is there, as those of this directory."""
        lines = _valid_lines(path)
        return IgnoreRules(((GitIgnoreSpec.from_lines(lines), ""), *self.files)) if lines else self

    def beneath(self, name: str) -> "IgnoreRules":
        return IgnoreRules(tuple((rules, f"{way}{name}/") for rules, way in self.files))

    def ignores(self, name: str, *, is_directory: bool) -> bool:
        if name in _NEVER_FOLLOWED:
            return True
        for rules, way in self.files:
            verdict = rules.check_file(f"{way}{name}/" if is_directory else way + name).include
            if verdict is not None:
                return verdict
        return False


def _valid_lines(path: str) -> list[str]:
    if not os.path.isfile(path):
        return []
    valid = []
    with contextlib.suppress(OSError), open(path, "rb") as file:
        for line in file.read().decode("utf-8-sig", "surrogateescape").splitlines():
            # pathspec takes `a/**` to match `a` itself, which would hide a later `!a/b`.
            rule = f"{line}/*" if line.endswith("/**") else line
            with contextlib.suppress(ValueError):  # git passes over such a line, too.
                GitIgnoreSpec.from_lines([rule])
                valid.append(rule)
    return valid


def rules_from_above(project: str, users_file: str) -> IgnoreRules:
    """The user's rules, the repository's, and those of its directories above the project."""
    rules = of_user = IgnoreRules().with_file(users_file)
    downwards = up_to_repository(os.path.realpath(project))[::-1]
    if downwards:
        rules = rules.with_file(os.path.join(downwards[0], ".git", "info", "exclude"))
    for directory in downwards[1:]:
        parent, name = os.path.split(directory)
        rules = rules.with_file(os.path.join(parent, IGNORE_FILE))
        if rules.ignores(name, is_directory=True):
            return of_user  # The project only lies in that repository, and is no part of it.
        rules = rules.beneath(name)
    return rules
