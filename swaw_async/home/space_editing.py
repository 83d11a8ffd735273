"""Adds and removes derived spaces."""

import os
from pathlib import Path

from swaw_async.home.layout import Layout
from swaw_async.home.mounts import Mount, read_mount, write_mount
from swaw_async.home.spaces import BASE_SPACES, is_inside
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import segment_fault

_LONGEST_NAME = 64


def _check_name(name: str) -> None:
    fault = segment_fault(name) if name else "it is empty; choose a name"
    if name in (*BASE_SPACES, "map", "modules"):
        fault = "swaw uses that name itself; choose another"
    if len(name) > _LONGEST_NAME:
        fault = f"it has more than {_LONGEST_NAME} characters; shorten it"
    if fault:
        raise refuse("invalid-name", f"{quoted(name)} cannot name a new space: {fault}")


def _taken(name: str) -> Exception:
    step = f"choose another name, or run `swaw space remove {name}` first"
    return refuse("exists", f"there is already a space {name} of another kind or source; {step}")


def create_space(layout: Layout, name: str) -> bool:
    """Whether the space is new."""
    _check_name(name)
    with layout.lock("spaces"):
        if read_mount(layout, name):
            raise _taken(name)
        is_new = not os.path.isdir(layout.path("spaces", name))
        os.makedirs(layout.path("spaces", name), exist_ok=True)
    return is_new


def local_mount(layout: Layout, directory: str) -> Mount:
    if not os.path.isdir(directory):
        message = "there is no such directory; name one that exists, or a URL"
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


def add_mount(layout: Layout, name: str, mount: Mount) -> bool:
    """Whether the mount is new."""
    _check_name(name)
    with layout.lock("spaces"):
        known = read_mount(layout, name)
        if known and (known.kind, known.source) == (mount.kind, mount.source):
            return False
        if known or os.path.lexists(layout.path("spaces", name)):
            raise _taken(name)
        write_mount(layout, name, mount)
    return True
