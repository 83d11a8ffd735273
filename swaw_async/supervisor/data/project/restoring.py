"""Gives the project a node's collected outputs back, and replaces only what that node wrote."""

import contextlib
import errno
import functools
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.notes import written_files
from swaw_async.home.cache.store import CacheStore
from swaw_async.home.layout import Layout
from swaw_async.protocol.wording import counted, some_of
from swaw_async.supervisor.data.limits import NoReuse, OutOfPlace
from swaw_async.supervisor.data.project.collected import BYTECODE, Collected, Listings, is_bytecode
from swaw_async.system import files, trees
from swaw_async.system.listings import ROOT, Item, Listing, differences, identity_of, path_of


class Change(NamedTuple):
    """A path in an output that must go from `old` to `new`. None is for nothing there."""

    output: Collected
    relative: str
    old: Item | None
    new: Item | None

    @property
    def path(self) -> str:
        return path_of(self.output.root, self.relative)

    @property
    def shown(self) -> str:
        return self.output.shown(self.relative)


class Restorer:
    """Whatever takes a Hasher blocks. `log_stem` begins the names of its files in the Run."""

    def __init__(
        self, layout: Layout, node_id: str, outputs: Sequence[Collected], log_stem: str
    ) -> None:
        self._layout, self._node_id, self._outputs = layout, node_id, outputs
        self._notes = written_files(layout)
        # Files are made here, so that a kill leaves nothing half written in the project.
        self._scratch = log_stem + ".restoring"
        self._kept = log_stem + ".replaced"

    def changes_to(
        self, wanted: Listings, in_place: Mapping[str, str], hasher: Hasher
    ) -> list[Change]:
        """What a restore must do. It changes nothing, and raises NoReuse if it may not be done."""
        changes = []
        for output in self._outputs:
            present = hasher.listing_of(output.root, output.statuses(hasher))
            found = _changes(output, present, wanted[output.name])
            if output.name in in_place and (
                needed := [c for c in found if not is_bytecode(c.relative)]
            ):
                cause = f"whose attempt {in_place[output.name]}"
                raise OutOfPlace(f"{needed[0].shown} is not as in the earlier result, {cause}")
            changes += found
        written = self._notes.read(self._node_id) if any(one.old for one in changes) else {}
        for change in changes:
            is_foreign = change.old and written.get(change.shown) != change.old.signature
            if is_foreign or (change.relative == ROOT and os.path.islink(change.path)):
                raise NoReuse(f"{change.shown} is in the way, and is not as this node wrote it")
        return changes

    def restore(self, changes: list[Change], copies: Mapping[str, str], hasher: Hasher) -> None:
        """Carries out the changes, from the Run's own copy of each output."""
        for change in reversed(changes):
            hasher.check()
            if change.old is not None:
                self._clear_away(change, change.old, hasher)
        for change in changes:
            hasher.check()
            if change.new is None:
                continue
            if change.relative == ROOT:
                os.makedirs(os.path.dirname(change.path), exist_ok=True)
            if change.new.kind == "directory":
                os.mkdir(change.path)
                os.chmod(change.path, change.new.mode | stat.S_IRWXU)
            else:
                copy = path_of(copies[change.output.name], change.relative)
                _put(change.new, copy, change.path, self._scratch, hasher)

    def _clear_away(self, change: Change, old: Item, hasher: Hasher) -> None:
        """Removes what cannot be replaced in one step."""
        # A file that the user saved while the node ran looks like the node's, and must not be lost.
        if old.kind == "file" and not os.path.exists(CacheStore(self._layout).blob_path(old)):
            trees.copy(change.path, files.under(self._kept, change.shown), check=hasher.check)
        if old.kind == "directory":
            files.remove_tree(os.path.join(change.path, BYTECODE))
            os.rmdir(change.path)
        elif change.new is None or change.new.kind == "directory":
            os.unlink(change.path)

    def describe(self, changes: list[Change]) -> str | None:
        """What a restore did, for the user."""
        written = [one for one in changes if one.new and one.new.kind != "directory"]
        removed = [
            one.shown for one in changes if not one.new and one.old and one.old.kind != "directory"
        ]
        parts = []
        if written:
            places = some_of(list(dict.fromkeys(one.output.path for one in written)), 3)
            parts.append(f"restored {places} ({counted(len(written), 'file')})")
        if removed:
            parts.append(f"removed {some_of(removed, 3)}")
        if os.path.isdir(self._kept):
            place = os.path.relpath(self._kept, self._layout.project)
            parts.append(f"the old files that the cache lacks are in {place}")
        return "; ".join(parts) or None

    def note_restored(self, listings: Listings, in_place: Mapping[str, str]) -> None:
        """Notes that the project now holds outputs which an attempt of the node wrote whole."""
        whole = [one for one in self._outputs if one.name not in in_place]
        label = "-".join(_label_of(listings[one.name]) for one in whole)
        if whole and not self._notes.has_label(self._node_id, label):
            written = self._notes.read(self._node_id) if in_place else {}
            for output in whole:
                for relative, item in listings[output.name].items():
                    written[output.shown(relative)] = item.signature
            self._notes.write(self._node_id, label, written)


def _label_of(listing: Listing) -> str:
    return identity_of(listing).sha256[:16] + listing[ROOT].signature[0]


def _changes(output: Collected, present: Listing, wanted: Listing) -> list[Change]:
    """Parents come before their content. Bytecode is added where there is none, and else left."""
    changes = []
    added_directories = set()
    for relative in differences(present, wanted):
        change = Change(output, relative, present.get(relative), wanted.get(relative))
        if is_bytecode(relative):
            parent = relative.rpartition("/")[0]
            if change.old or (is_bytecode(parent) and parent not in added_directories):
                continue
            added_directories.add(relative)
        changes.append(change)
    return changes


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
