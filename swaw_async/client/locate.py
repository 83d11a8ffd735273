"""Finds the DataHome that a call means."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

HOME_NAME = ".swaw"
TASK_FILE = "swaw.toml"


def choose_home(
    option: str | None, directory: str, environment: "Mapping[str, str]"
) -> tuple[str | None, bool]:
    """A call's DataHome, and whether it was found by searching upward. `option` is `--home`."""
    root, searched = locate_home(option or environment.get("SWAW_HOME"), directory)
    if root is None or searched or option or not _is_set_by_a_run(root, environment):
        return root, searched
    # A task that enters another project and calls swaw there means that project's tasks.
    nearest = locate_home(None, directory)[0]
    if nearest and has_task_file(nearest) and not _encloses(os.path.dirname(nearest), root):
        return nearest, True
    return root, False


def locate_home(given: str | None, directory: str) -> tuple[str | None, bool]:
    """The absolute path of the DataHome given, else of the nearest, and whether it was searched.

    Beside a `swaw.toml`, the DataHome need not exist yet.
    """
    if given:
        path = os.path.join(directory, given)
        # Dropping `..` by spelling alone would go astray after a link.
        return (os.path.realpath(path) if ".." in given else os.path.abspath(path)), False
    while True:
        candidate = os.path.join(directory, HOME_NAME)
        if os.path.isdir(candidate) or os.path.isfile(os.path.join(directory, TASK_FILE)):
            return candidate, True
        parent = os.path.dirname(directory)
        if parent == directory:
            return None, True
        directory = parent


def has_task_file(root: str) -> bool:
    """Whether this is the `.swaw` beside a `swaw.toml`, which is made on first use."""
    project, name = os.path.split(root)
    return name == HOME_NAME and os.path.isfile(os.path.join(project, TASK_FILE))


def _is_set_by_a_run(root: str, environment: "Mapping[str, str]") -> bool:
    """Whether SWAW_HOME is as a Run gave it to its module, which may have set another."""
    project = os.path.dirname(root)
    return "SWAW_RUN_ID" in environment and environment.get("SWAW_PROJECT_DIR", project) == project


def _encloses(directory: str, root: str) -> bool:
    """Whether a directory is a DataHome's project directory, or lies above that or the DataHome."""
    prefix = os.path.join(os.path.realpath(directory), "")
    # If the DataHome is a link, its modules work outside the project directory.
    places = (os.path.dirname(root), root)
    return any(os.path.join(os.path.realpath(one), "").startswith(prefix) for one in places)


def foreign_path(root: str) -> str | None:
    """The DataHome or the `swaw.toml` beside it, if another OS user owns it."""
    if os.path.isdir(root) and is_owned_by_another(root):
        return root
    task_file = os.path.join(os.path.dirname(root), TASK_FILE)
    return task_file if os.path.isfile(task_file) and is_owned_by_another(task_file) else None


def is_owned_by_another(path: str) -> bool:
    if sys.platform == "win32":
        from swaw_async.client.windows_owners import has_foreign_owner

        return has_foreign_owner(path) or has_foreign_owner(os.path.realpath(path))
    return {os.lstat(path).st_uid, os.stat(path).st_uid} != {os.geteuid()}
