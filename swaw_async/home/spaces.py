"""Resource spaces, and the Resources in them."""

import os
from typing import NamedTuple

from swaw_async.home.files import under
from swaw_async.home.layout import Layout
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import relative_path_fault

BASE_SPACES = ("author", "runtime", "runs", "export", "context")


class MountRevision(NamedTuple):
    revision: str
    synced_at_ms: int


class ResourceView:
    """One plan's view of the spaces. `revisions` holds each mount that it has looked into."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.revisions: dict[str, MountRevision] = {}

    def locate(self, space: str, path: str) -> str:
        """The absolute path of an existing Resource."""
        if space not in BASE_SPACES:
            step = f"use one of {', '.join(BASE_SPACES)}"
            raise refuse("unknown-space", f"there is no space {quoted(space)}; {step}")
        found = path_within(self._layout.path(space), path)
        if not os.path.exists(found):
            message = f"the space {space} has no {quoted(path)}; put it at {found}"
            raise refuse("missing-resource", message)
        return found


def path_within(root: str, path: str) -> str:
    """Where a relative path leads, if that is inside `root`. It need not exist."""
    if fault := relative_path_fault(path):
        raise refuse("invalid-path", f"{quoted(path)} is no path in a space: {fault}")
    found = os.path.normpath(under(root, path))
    inside = os.path.join(os.path.realpath(root), "")
    if not os.path.join(os.path.realpath(found), "").startswith(inside):
        message = f"{quoted(path)} leaves its space through a link; copy the file in"
        raise refuse("invalid-path", message)
    return found
