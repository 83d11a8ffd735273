"""Finds the DataHome that a call means."""

import os
import sys

HOME_NAME = ".swaw"
TASK_FILE = "swaw.toml"


def locate_home(given: str | None, directory: str) -> tuple[str | None, bool]:
    """The DataHome's absolute path, and whether it was found by searching upward.

    `given` is `--home`, else `SWAW_HOME`.
    """
    if given:
        path = os.path.join(directory, given)
        # Dropping `..` by spelling alone would go astray after a link.
        return (os.path.realpath(path) if ".." in given else os.path.abspath(path)), False
    while True:
        candidate = os.path.join(directory, HOME_NAME)
        if os.path.isdir(candidate):
            return candidate, True
        parent = os.path.dirname(directory)
        if parent == directory:
            return None, True
        directory = parent


def is_owned_by_another(path: str) -> bool:
    if sys.platform == "win32":
        from swaw_async.client.windows_owners import has_foreign_owner

        return has_foreign_owner(path) or has_foreign_owner(os.path.realpath(path))
    return {os.lstat(path).st_uid, os.stat(path).st_uid} != {os.geteuid()}
