"""A node's `collect` outputs where they lie in the project: who wrote them, and restoring them."""

import contextlib
import errno
import functools
import os
import posixpath
import shutil
import stat
import sys
from collections.abc import Mapping
from typing import NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.notes import written_files
from swaw_async.home.layout import Layout
from swaw_async.planner.plan import PlanNode
from swaw_async.protocol.names import is_within
from swaw_async.supervisor.data.limits import NoReuse, OutOfPlace
from swaw_async.system import files, trees
from swaw_async.system.listings import ROOT, Item, Listing, differences, identity_of, path_of
from swaw_async.system.stamps import stamp_of

Listings = Mapping[str, Listing]


class Change(NamedTuple):
    """A path in an output that must go from `old` to `new`. None is for nothing there."""

    output: str
    relative: str
    old: Item | None
    new: Item | None


def collected_paths(node: PlanNode) -> dict[str, str]:
    declared = node.contract.outputs.items()
    return {name: posixpath.normpath(one.collect) for name, one in declared if one.collect}


def _joined(collected: str, relative: str) -> str:
    return f"{collected}/{relative}" if relative else collected


class ProjectFiles:
    """Keeps a note of what the node's attempts wrote, since a restore may replace nothing else."""

    def __init__(self, layout: Layout, node: PlanNode) -> None:
        self._project, self._node_id = layout.project, node.id
        self._notes = written_files(layout)
        self.collected = collected_paths(node)
        self._before: dict[str, Mapping[str, os.stat_result]] = {}
        self._held: dict[str, int] = {}

    def _root(self, name: str) -> str:
        return files.under(self._project, self.collected[name])

    def _outermost(self) -> list[str]:
        """The outputs that lie in no other. Restoring them restores all."""
        found: list[str] = []
        for name, path in sorted(self.collected.items(), key=lambda item: len(item[1])):
            if not any(is_within(path, self.collected[other]) for other in found):
                found.append(name)
        return found

    def _statuses(self, name: str, hasher: Hasher) -> Mapping[str, os.stat_result]:
        return hasher.statuses(self._root(name)) if os.path.exists(self._root(name)) else {}

    def changes_to(
        self, wanted: Listings, in_place: Mapping[str, str], hasher: Hasher
    ) -> list[Change]:
        """What a restore must do. It changes nothing, and raises NoReuse if it may not be done."""
        changes = []
        for name in self._outermost():
            present = hasher.listing_of(self._root(name), self._statuses(name, hasher))
            for relative in differences(present, wanted[name]):
                if name in in_place:
                    changed = _joined(self.collected[name], relative)
                    cause = f"the attempt that it comes from did not write {in_place[name]}"
                    raise OutOfPlace(f"{changed} is not as in the earlier result, and {cause}")
                changes.append(
                    Change(name, relative, present.get(relative), wanted[name].get(relative))
                )
        written = self._notes.read(self._node_id) if any(one.old for one in changes) else {}
        for name, relative, old, _ in changes:
            path = _joined(self.collected[name], relative)
            is_foreign = old is not None and written.get(path) != old.signature
            if is_foreign or (relative == ROOT and os.path.islink(self._root(name))):
                raise NoReuse(f"{path} is in the way, and is not as this node wrote it")
        return changes

    def restore(
        self, changes: list[Change], copies: Mapping[str, str], scratch: str, hasher: Hasher
    ) -> None:
        """Carries out the changes, from the Run's own copy of each output.

        Files are made at `scratch`, so that a kill leaves nothing half written in the project.
        """
        for name, relative, old, new in reversed(changes):
            if old is not None and (new is None or "directory" in (old.kind, new.kind)):
                remove = os.rmdir if old.kind == "directory" else os.unlink
                remove(path_of(self._root(name), relative))
        for name, relative, _, new in changes:
            hasher.check()
            path = path_of(self._root(name), relative)
            if new is not None and relative == ROOT:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            if new is not None and new.kind == "directory":
                os.mkdir(path)
                os.chmod(path, new.mode | stat.S_IRWXU)
            elif new is not None:
                _put(new, path_of(copies[name], relative), path, scratch, hasher)

    def note_restored(self, listings: Listings, in_place: Mapping[str, str]) -> None:
        """Notes that the project now holds outputs which an attempt of the node wrote whole."""
        whole = [name for name in self._outermost() if name not in in_place]
        label = _label_of({name: listings[name] for name in whole})
        if whole and not self._notes.has_label(self._node_id, label):
            written = self._notes.read(self._node_id) if in_place else {}
            for name in whole:
                for relative, item in listings[name].items():
                    written[_joined(self.collected[name], relative)] = item.signature
            self._notes.write(self._node_id, label, written)

    def note_start(self, hasher: Hasher) -> None:
        """Notes what lies in the project as an attempt begins."""
        for name in self._outermost():
            # The module may well remove what swaw cannot list.
            with contextlib.suppress(OSError):
                self._before[name] = self._statuses(name, hasher)
                # While a directory is open, one that is made in its place cannot get its inode.
                if sys.platform != "win32" and os.path.isdir(self._root(name)):
                    self._held[name] = os.open(self._root(name), os.O_RDONLY | os.O_DIRECTORY)

    def note_end(
        self, hasher: Hasher, listings: Listings | None, *, was_alone: bool
    ) -> dict[str, str]:
        """Notes what the attempt wrote. For each output that holds more, returns one such path.

        `listings` are those of a success. `was_alone`: no other node wrote at these paths.
        """
        earlier, written, in_place = self._notes.read(self._node_id), {}, {}
        for name in self._outermost():
            after = self._statuses(name, hasher)
            listing = listings[name] if listings else hasher.listing_of(self._root(name), after)
            # Without a start on record, nothing is known to be new.
            before = self._before.get(name, after) if was_alone else after
            if ROOT in before and ROOT in after and before[ROOT].st_ino != after[ROOT].st_ino:
                before = {}
            unwritten = _unwritten(listing, before, after)
            if os.path.islink(self._root(name)):
                unwritten = set(listing)
            if unwritten:
                leaves = [
                    one for one in listing if one in unwritten and listing[one].kind != "directory"
                ]
                in_place[name] = _joined(
                    self.collected[name], leaves[0] if leaves else max(unwritten)
                )
            for relative, item in listing.items():
                path = _joined(self.collected[name], relative)
                if relative not in unwritten or earlier.get(path) == item.signature:
                    written[path] = item.signature
        self._notes.write(self._node_id, "attempt", written)
        return in_place

    def close(self) -> None:
        while self._held:
            os.close(self._held.popitem()[1])


def _label_of(listings: Listings) -> str:
    return "-".join(
        identity_of(one).sha256[:16] + one[ROOT].signature[0] for one in listings.values()
    )


def _unwritten(
    listing: Listing, before: Mapping[str, os.stat_result], after: Mapping[str, os.stat_result]
) -> set[str]:
    """The paths that were there before, and not written since. A directory goes by its content."""
    unwritten = set()
    with_written_content = {ROOT}
    for relative, item in reversed(list(listing.items())):
        if relative not in before or relative not in after:
            is_written = relative in after
        elif item.kind == "directory":
            is_written = relative in with_written_content
        else:
            # A new ctime alone is no write: `chmod -R` gives one to every leftover.
            is_written = stamp_of(before[relative])[:3] != stamp_of(after[relative])[:3]
        if is_written:
            with_written_content.add(relative.rpartition("/")[0])
        else:
            unwritten.add(relative)
    return unwritten


def _put(item: Item, copy: str, path: str, scratch: str, hasher: Hasher) -> None:
    """Puts a file or link in place. It gets the time of now, so that tools like make see it."""
    try:
        if item.kind == "link":
            os.symlink(item.content, scratch)
        else:
            trees.copy_content(copy, scratch, hasher.check)
            os.chmod(scratch, item.mode)
        try:
            files.replace(scratch, path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
            shutil.move(scratch, path, functools.partial(trees.copy_file, check=hasher.check))
    finally:
        files.remove_tree(scratch)
