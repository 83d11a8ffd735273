"""Describes, lists and verifies spaces."""

import os
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.spaces.mounts.record import MountCopy
from swaw_async.home.spaces.resources import ResourceView, Space, find_space, path_within
from swaw_async.protocol.errors import Problem
from swaw_async.system.files import entry_is_link, is_inside, is_link, under, walk
from swaw_async.system.glob import has_wildcard


def describe_space(space: Space) -> dict[str, Any]:
    document: dict[str, Any] = {"name": space.name, "kind": space.kind, "path": space.root}
    if space.mount:
        document["source"] = space.mount.source
    if space.mount and space.kind == "remote":
        document["revision"] = space.mount.revision
        document["syncedAtUnixMs"] = space.mount.synced_at_ms or None
    return document


def resource_path(layout: Layout, name: str, path: str) -> str:
    """Where a Resource is, or is to be written. In a mount's copy it must exist."""
    view = ResourceView(layout)
    root = view.root(name)
    return view.locate(name, path) if name in view.revisions else path_within(root, path)


def list_resources(layout: Layout, name: str, path: str) -> list[dict[str, Any]]:
    """What a directory holds, one file, or what a glob matches."""
    view = ResourceView(layout)
    root = view.root(name)
    found = path_within(root, path)
    if not os.path.exists(found) and has_wildcard(path):
        places = [under(root, one) for one in view.matches(name, path)]
    elif found == root and not os.path.exists(root) and name not in view.revisions:
        places = []  # A base space is made when it is first written.
    elif os.path.isdir(view.locate(name, path)):
        with os.scandir(found) as entries:
            kept = [one for one in entries if not entry_is_link(one) or is_inside(root, one.path)]
        places = sorted(entry.path for entry in kept)
    else:
        places = [found]
    return [
        {
            "path": os.path.relpath(place, root).replace(os.sep, "/"),
            "type": "directory" if os.path.isdir(place) else "file",
            "length": None if os.path.isdir(place) else os.path.getsize(place),
        }
        for place in places
        if os.path.exists(place)
    ]


def verify_space(layout: Layout, name: str) -> list[Problem]:
    """Reads every byte of a mount's copy. In other spaces it finds the links that lead out."""
    root = ResourceView(layout).root(name)
    if find_space(layout, name).kind == "remote":
        copy = MountCopy(name, root)
        return copy.problems(copy.differences())
    if not os.path.isdir(root):
        return []
    message = f"this link leaves the space {name}, so it is no Resource; copy the file in"
    links = [under(root, path) for path, status in walk(root) if is_link(status)]
    leaving = [link for link in links if not is_inside(root, link)]
    return [Problem("invalid-path", message, file=link, severity="warning") for link in leaving]
