"""Asks the caller's git about a directory. It blocks."""

import os
import shutil
import subprocess
import sys

from swaw_async.protocol.caller import Caller

_GIT_SECONDS = 20.0
# A git hook has these, and they hold only for the directory in which the hook started.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def ask_git(directory: str, caller: Caller, *words: str, given: bytes = b"") -> list[str]:
    """The fields that a command prints with `-z`. There are none if git cannot say."""
    if (git := _find_git(caller)) is None:
        return []
    try:
        answer = subprocess.run(
            # A repository's fsmonitor is a program, and a question must run none of the project's.
            [git, "-c", "core.fsmonitor=", *words],
            input=given,
            capture_output=True,
            cwd=directory,
            env={key: value for key, value in caller.environment.items() if key not in _OF_A_HOOK},
            timeout=_GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    return os.fsdecode(answer.stdout).split("\0")[:-1]


def _find_git(caller: Caller) -> str | None:
    """git on the caller's PATH. Windows would look in this process's directory first."""
    name = "git.exe" if sys.platform == "win32" else "git"
    for directory in caller.environment.get("PATH", os.defpath).split(os.pathsep):
        if os.path.isabs(directory) and (found := shutil.which(os.path.join(directory, name))):
            return found
    return None
