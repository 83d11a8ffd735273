"""Adds and removes derived spaces."""

import contextlib
import os
from pathlib import Path

from swaw_async.home.layout import Layout
from swaw_async.home.spaces.mounts import record
from swaw_async.home.spaces.mounts.record import Mount, MountCopy
from swaw_async.home.spaces.mounts.remote import check_protocols
from swaw_async.home.spaces.mounts.urls import anchored, local_directory
from swaw_async.home.spaces.resources import BASE_SPACES, derived_names, find_space
from swaw_async.home.spaces.sync import is_made_by_sync, revisions_in_use
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.names import segment_fault
from swaw_async.system.files import is_desktop_clutter, is_inside, names_in, remove_tree, replace

_LONGEST_NAME = 64


def _check_name(name: str) -> None:
    fault = segment_fault(name) if name else "it is empty; choose a name"
    if name in (*BASE_SPACES, "map", "modules"):
        fault = "swaw uses that name itself; choose another"
    if len(name) > _LONGEST_NAME:
        fault = f"it has more than {_LONGEST_NAME} characters; shorten it"
    if fault:
        raise refuse("invalid-name", f"{quoted(name)} cannot name a new space: {fault}")


def _taken(name: str) -> Refusal:
    step = f"choose another name, or run `swaw space remove {name}` first"
    return refuse("exists", f"there is already a space {name} of another kind or source; {step}")


def create_space(layout: Layout, name: str) -> bool:
    """Makes a space for the user's own data, and says whether it is new."""
    _check_name(name)
    with record.lock_space(layout, name):
        if record.read_mount(layout, name):
            raise _taken(name)
        is_new = not os.path.isdir(layout.path("spaces", name))
        os.makedirs(layout.path("spaces", name), exist_ok=True)
    return is_new


def _local_mount(layout: Layout, directory: str) -> Mount:
    if not os.path.isdir(directory):
        message = "this is no directory; name one that exists, or a URL"
        raise refuse("invalid-mount", message, file=directory)
    if is_inside(layout.root, directory) or is_inside(directory, layout.root):
        message = "a mount can neither hold the DataHome nor lie in it; name another directory"
        raise refuse("invalid-mount", message, file=directory)
    # What lies in the project moves with it.
    path = Path(os.path.realpath(directory) if ".." in Path(directory).parts else directory)
    for spelling in (path, path.resolve()):
        for project in (layout.project, os.path.realpath(layout.project)):
            if spelling.is_relative_to(project):
                return Mount(kind="local", source=spelling.relative_to(project).as_posix())
    return Mount(kind="local", source=str(path))


def add_mount(layout: Layout, name: str, source: str, caller: Caller) -> bool:
    """Mounts a directory or a URL, and says whether the mount is new. Nothing is fetched yet."""
    _check_name(name)
    if not source:
        raise refuse("invalid-mount", "the source is empty; name a directory or a URL")
    if (directory := local_directory(source)) is not None:
        mount = _local_mount(layout, caller.absolute(directory))
    else:
        mount = Mount(kind="remote", source=anchored(source, caller))
        check_protocols(mount.source)
    with record.lock_space(layout, name):
        known = record.read_mount(layout, name)
        if known and (known.kind, known.source) == (mount.kind, mount.source):
            return False
        if known or os.path.lexists(layout.path("spaces", name)):
            raise _taken(name)
        record.write_mount(layout, name, mount)
    return True


def _first_unfetched(name: str, directory: str, is_mount: bool) -> str | None:
    """A file in a space's directory that no sync put there."""
    for entry in names_in(directory):
        path = os.path.join(directory, entry)
        if not (is_desktop_clutter(entry) or (is_mount and is_made_by_sync(entry))):
            return path
        if os.path.isdir(path) and (additions := MountCopy(name, path).additions()):
            return additions[0]
    return None


def remove_space(layout: Layout, name: str, *, delete_data: bool) -> Mount | None:
    """Removes a space and returns its mount. Only `delete_data` deletes what no sync fetched."""
    if name in BASE_SPACES:
        raise refuse("usage", f"{name} is a base space, which stays; name a derived one")
    if name not in derived_names(layout):
        find_space(layout, name)  # It refuses an unknown name.
    directory = layout.path("spaces", name)
    removed = layout.path("spaces", f".removed-{name}")
    with record.lock_space(layout, name):
        mount = None
        is_mount = os.path.lexists(record.mount_file(layout, name))
        with contextlib.suppress(Refusal):  # A damaged record can be removed too.
            mount = record.read_mount(layout, name)
        if run_id := next(iter(revisions_in_use(layout, name).values()), None):
            step = f"wait for it, or run `swaw runs cancel {run_id}`"
            raise refuse("still-running", f"the Run {run_id} is reading {name}; {step}")
        if not delete_data and (path := _first_unfetched(name, directory, is_mount)):
            step = "move them out, or add --delete-data"
            message = f"the space {name} holds files that may exist nowhere else; {step}"
            raise refuse("not-empty", message, file=path if is_mount else directory)
        # The copy goes before the record, or a kill would leave it looking like the user's data.
        remove_tree(removed)
        with contextlib.suppress(FileNotFoundError):
            replace(directory, removed)
        remove_tree(record.mount_file(layout, name))
        remove_tree(removed)
    return mount
