"""Outputs whose files are hard links to the cache's blobs, so that a hit takes no more disk.

A write through such a link would reach the cache and every Run that shares the blob. So an
output gets files of its own before a module that uses it starts, until the Run ends.
"""

import contextlib
import os
import stat
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from swaw_async.home.cache.entry import DamagedEntry
from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.cache.store import CacheStore, try_to_link
from swaw_async.system import files, trees
from swaw_async.system.listings import ROOT, Item, Listing, mode_of, path_of
from swaw_async.system.stamps import stamp_of
from swaw_async.system.threads import holding

# Outputs up to this size are copied instead, since their directories alone take about as much.
SMALL = 64 * 1024
_BLOCK = 4096


def weight_of(items: Iterable[Item]) -> int:
    """About how much disk these items take."""
    return sum(max(item.size, _BLOCK) for item in items)


def may_be_linked(listing: Listing) -> bool:
    """Whether an output is large, and has no directory in which files cannot be replaced."""
    modes = (item.mode for item in listing.values() if item.kind == "directory")
    return weight_of(listing.values()) > SMALL and all(mode & stat.S_IWUSR for mode in modes)


def link_blob(store: CacheStore, item: Item, path: str, hasher: Hasher) -> bool:
    """Makes `path` a hard link to a verified blob, if the file system allows."""
    if not try_to_link(store.verified_blob(item, hasher), path):
        return False
    _note_if_as_listed(os.lstat(path), item, hasher)
    return True


def copy_as_listed(source: str, item: Item, path: str, hasher: Hasher) -> None:
    """Copies a verified file. A blob has one mtime, so each copy gets that of its item."""
    trees.copy_content(source, path, hasher.check)
    os.chmod(path, item.mode)
    os.utime(path, ns=(item.mtime_ns, item.mtime_ns))


def _note_if_as_listed(status: os.stat_result, item: Item, hasher: Hasher) -> None:
    if status.st_size == item.size:
        hasher.note_own_change(status, item.content)


@dataclass
class _Output:
    root: str
    listing: Listing
    is_collected: bool
    is_linked: bool
    has_copies: bool
    lock: threading.Lock = field(default_factory=threading.Lock)

    def files(self) -> list[tuple[str, Item]]:
        found = self.listing.items()
        return [(path_of(self.root, path), item) for path, item in found if item.kind == "file"]


class LinkedOutputs:
    """The large outputs of one Run's cached nodes. Whatever takes a Hasher blocks."""

    def __init__(self, store: CacheStore, scratch_directory: str) -> None:
        self._store = store
        self._scratch = os.path.join(scratch_directory, "")
        self._outputs: dict[str, list[_Output]] = {}

    def __bool__(self) -> bool:
        return bool(self._outputs)

    def add(
        self, node_id: str, root: str, listing: Listing, *, is_collected: bool, has_copies: bool
    ) -> None:
        output = _Output(root, listing, is_collected, True, has_copies)
        self._outputs.setdefault(node_id, []).append(output)

    def add_logs(self, stem: str, logs: Listing) -> None:
        """Lets the long logs that a hit writes out share their blobs, once the Run has ended."""
        for suffix, item in logs.items():
            if item.size > SMALL:
                self.add("", stem + suffix, {ROOT: item}, is_collected=False, has_copies=True)

    def within_reach(self, producers: Iterable[str], others: Iterable[str]) -> list[_Output]:
        """The linked outputs that a module may write to.

        Of the `others`, it knows the collected outputs only as they lie in the project.
        """
        found = [one for node_id in producers for one in self._outputs.get(node_id, ())]
        nearby = (one for node_id in others for one in self._outputs.get(node_id, ()))
        found += [one for one in nearby if not one.is_collected]
        return [one for one in found if one.is_linked]

    def unlink(self, outputs: list[_Output], hasher: Hasher) -> None:
        """Gives these outputs files of their own."""
        for output in outputs:
            with holding(output.lock, hasher.check):
                output.has_copies = True
                for path, item in output.files() if output.is_linked else ():
                    with contextlib.suppress(FileNotFoundError):
                        self._replace_by_copy(path, item, hasher)
                output.is_linked = False

    def _replace_by_copy(self, path: str, item: Item, hasher: Hasher) -> None:
        linked = os.lstat(path)
        if linked.st_nlink == 1 or not files.is_real_file(linked):
            return
        is_sound = hasher.file(path, linked) == item.content
        scratch = files.scratch_name(self._scratch)
        try:
            copy_as_listed(path, item, scratch, hasher)
            with hasher.turn_at(os.lstat(scratch)):
                files.replace(scratch, path)
                if is_sound:
                    _note_if_as_listed(os.lstat(path), item, hasher)
        finally:
            files.remove_tree(scratch)
        # The blob has lost a link, and so has a new ctime.
        blob = files.status_of(self._store.blob_path(item))
        if is_sound and blob is not None and stamp_of(blob)[:3] == stamp_of(linked)[:3]:
            hasher.note_own_change(blob, item.content)

    def link_again(self, hasher: Hasher) -> None:
        """Once no module runs, replaces each copy that is unchanged by a link to its blob."""
        for outputs in self._outputs.values():
            for path, item in (file for one in outputs if one.has_copies for file in one.files()):
                hasher.check()
                with contextlib.suppress(OSError, DamagedEntry):
                    self._replace_by_link(path, item, hasher)

    def _replace_by_link(self, path: str, item: Item, hasher: Hasher) -> None:
        status = os.lstat(path)
        is_a_copy = files.is_real_file(status) and status.st_nlink == 1
        if (
            not is_a_copy
            or mode_of(status) != item.mode
            or hasher.file(path, status) != item.content
        ):
            return
        scratch = files.scratch_name(self._scratch)
        try:
            if link_blob(self._store, item, scratch, hasher):
                files.replace(scratch, path)
                _note_if_as_listed(os.lstat(path), item, hasher)
        finally:
            files.remove_tree(scratch)
