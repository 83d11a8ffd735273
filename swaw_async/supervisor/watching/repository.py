"""What git says about a project. It blocks, and finds nothing without git or a repository."""

import os
import subprocess

from swaw_async.planner.check.ignored import find_git
from swaw_async.protocol.caller import Caller


def tracked_files(project: str, caller: Caller) -> set[str]:
    """The real paths in git's index."""
    root = os.path.realpath(project)
    return {root + os.sep + name for name in _ask(project, caller, "ls-files", "-z")}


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
    if (git := find_git(caller)) is None:
        return []
    try:
        answer = subprocess.run(
            [git, "-c", "core.fsmonitor=false", *words],
            cwd=project,
            env=caller.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return []
    return [name for name in os.fsdecode(answer.stdout).replace("/", os.sep).split("\0") if name]
