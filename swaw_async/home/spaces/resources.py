"""Resource spaces, and the Resources in them."""

import contextlib
import functools
import os
import posixpath
from typing import TYPE_CHECKING, NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.protocol.errors import Refusal, did_you_mean, quoted, refuse
from swaw_async.protocol.names import is_segment, relative_path_fault
from swaw_async.system.files import is_inside, under
from swaw_async.system.glob import matching_paths, split_pattern

if TYPE_CHECKING:  # It imports pydantic, which a call without a mount may not need.
    from swaw_async.home.spaces.mounts.record import Mount, MountCopy

BASE_SPACES = ("author", "runtime", "runs", "export", "context")


class MountRevision(NamedTuple):
    revision: str
    synced_at_ms: int


class Space(NamedTuple):
    """A space of the kind base, own, local or remote. A mount never synced has no `root`."""

    name: str
    kind: str
    root: str | None
    mount: "Mount | None" = None


def derived_names(layout: Layout) -> list[str]:
    names: set[str] = set()
    with contextlib.suppress(FileNotFoundError):
        with os.scandir(layout.path("spaces")) as entries:
            names.update(entry.name for entry in entries if entry.is_dir())
        records = os.listdir(layout.path("spaces", ".mounts"))
        names.update(one.removesuffix(".json") for one in records if one.endswith(".json"))
    return sorted(filter(is_segment, names.difference(BASE_SPACES)))


def find_space(layout: Layout, name: str) -> Space:
    if name in BASE_SPACES:
        return Space(name, "base", layout.path(name))
    if is_segment(name):
        from swaw_async.home.spaces.mounts.record import read_mount

        directory = layout.path("spaces", name)
        mount = read_mount(layout, name)
        if mount and mount.kind == "local":
            root = os.path.normpath(os.path.join(layout.project, mount.source))
            return Space(name, "local", root, mount)
        if mount:
            copy = under(directory, mount.revision) if mount.revision else None
            return Space(name, "remote", copy, mount)
        if os.path.isdir(directory):
            return Space(name, "own", directory)
    step = "`swaw space list` shows the spaces, and `swaw space create` or `mount` adds one"
    step = did_you_mean(name, [*BASE_SPACES, *derived_names(layout)], step)
    raise refuse("unknown-space", f"there is no space {quoted(name)}; {step}")


def _open_copy(space: str, root: str) -> "MountCopy":
    from swaw_async.home.spaces.mounts.record import MountCopy

    return MountCopy(space, root)


class ResourceView:
    """One plan's view of the spaces. `revisions` holds each mount that it has looked into."""

    def __init__(self, layout: Layout) -> None:
        self._space = functools.cache(functools.partial(find_space, layout))
        self._copy = functools.cache(_open_copy)
        self.revisions: dict[str, MountRevision] = {}

    def root(self, name: str) -> str:
        """A space's directory. The answer stays the same, whatever is synced meanwhile."""
        _, kind, root, mount = self._space(name)
        if root is None:
            message = f"the mount {name} has no copy yet; run `swaw space sync {name}`"
            raise refuse("unsynced-mount", message)
        if kind == "local" and not os.path.isdir(root):
            step = f"put it back, or run `swaw space remove {name}` and mount its new place"
            raise refuse("missing-resource", f"{root}, mounted as {name}, is gone; {step}")
        if mount and mount.revision:
            self.revisions[name] = MountRevision(mount.revision, mount.synced_at_ms)
        return root

    def locate(self, space: str, path: str) -> str:
        """The absolute path of an existing Resource."""
        found = path_within(self.root(space), path)
        self._check_copy(space, posixpath.normpath(path.replace(os.sep, "/")))
        if not os.path.exists(found):
            step = f"put it at {found}"
            if space in self.revisions:
                step = f"see `swaw space ls {space}`, or fetch it with `swaw space sync {space}`"
            raise refuse("missing-resource", f"the space {space} has no {quoted(path)}; {step}")
        return found

    def matches(self, space: str, pattern: str) -> list[str]:
        """The sorted paths of the files and directories that a glob matches.

        Wildcards pass over hidden names, as in a shell. A final `**` stands for every file
        beneath, and a final `/` keeps only directories.
        """
        if fault := relative_path_fault(pattern):
            raise refuse("invalid-path", f"{quoted(pattern)} is no glob in a space: {fault}")
        root = self.root(space)
        self._check_copy(space, ".")
        parts = split_pattern(pattern)
        if pattern.endswith("/"):
            found = matching_paths(root, parts, os.path.isdir)
        elif parts[-1:] == ["**"]:
            found = matching_paths(root, [*parts, "*"], os.path.isfile)
        else:
            found = matching_paths(root, parts, os.path.exists)
        return sorted(set(found) - {""})

    def _check_copy(self, space: str, path: str) -> None:
        """Refuses a copy that was written to, so that it cannot pass for the remote's data."""
        if space in self.revisions:
            copy = self._copy(space, self.root(space))
            if problems := copy.quick_damage(path):
                raise Refusal(problems[0])


def path_within(root: str, path: str) -> str:
    """Where a relative path leads, if that is inside `root`. It need not exist."""
    if fault := relative_path_fault(path):
        raise refuse("invalid-path", f"{quoted(path)} is no path in a space: {fault}")
    found = os.path.normpath(under(root, path))
    if not is_inside(root, found):
        message = f"{quoted(path)} leaves its space through a link; copy the file in"
        raise refuse("invalid-path", message)
    return found
