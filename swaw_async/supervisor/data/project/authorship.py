"""Finds out which files of a collected output an attempt made, and which it only found there."""

import contextlib
import hashlib
import os
import stat
import sys
from collections.abc import Mapping
from typing import NamedTuple

from swaw_async.home.cache.hasher import Hasher
from swaw_async.protocol.events import NOT_WRITTEN
from swaw_async.protocol.names import ancestors
from swaw_async.supervisor.data.project.collected import Collected, is_bytecode
from swaw_async.system.files import is_link, is_real_directory, is_real_file, status_of
from swaw_async.system.inotify import ReadWatch
from swaw_async.system.listings import ROOT, Item, Listing, path_of
from swaw_async.system.stamps import stamp_of
from swaw_async.system.trees import CHUNK

Statuses = Mapping[str, os.stat_result]


class Verdict(NamedTuple):
    """`written` has the signature of each path that is the node's own, by its project path.

    `dependence` is set unless the attempt would have made the same had nothing been there. It
    completes the words "its attempt".
    """

    written: dict[str, str]
    dependence: str | None


class Authorship:
    """Follows one output through one attempt. It blocks."""

    def __init__(
        self, output: Collected, hasher: Hasher, *, is_cached: bool, is_remote: bool
    ) -> None:
        self._output = output
        self._root_before = status_of(output.root)
        # It is None if the output could not be listed. The module may well remove it.
        self._before: Statuses | None = None
        self._after: Statuses = {}
        self._old: Listing = {}
        self._held: int | None = None
        self._watch: ReadWatch | None = None
        self._read_first: set[str] = set()
        with contextlib.suppress(OSError):
            self._before = output.statuses(hasher)
            # Only the cache gives a result to a project that did not have the earlier files.
            if is_cached and self._before:
                self._old = hasher.listing_of(output.root, self._before)
                folders = (one for one, status in self._before.items() if is_real_directory(status))
                self._watch = ReadWatch({path_of(output.root, one) for one in (ROOT, *folders)})
                if is_remote:  # inotify sees only this machine's processes.
                    self._watch.is_complete = False
            # While a directory is open, one that is made in its place cannot get its inode.
            if sys.platform != "win32" and os.path.isdir(output.root):
                self._held = os.open(output.root, os.O_RDONLY | os.O_DIRECTORY)

    def stop_watching(self) -> None:
        """Call this when the module has ended, before swaw itself reads the output."""
        if self._watch is not None:
            self._read_first = self._watch.read_first()

    def close(self) -> None:
        if self._watch is not None:
            self._watch.close()
        if self._held is not None:
            os.close(self._held)
            self._held = None

    def files_written(self) -> dict[str, int]:
        """The size of each file that `verdict` found new or changed, by its project path."""
        before = self._before or {}
        return {
            self._output.shown(relative): status.st_size
            for relative, status in self._after.items()
            if is_real_file(status)
            and (relative not in before or _was_written(before[relative], status))
        }

    def verdict(
        self,
        listing: Listing | None,
        earlier: Mapping[str, str],
        hasher: Hasher,
        *,
        was_alone: bool,
    ) -> Verdict:
        """`listing` is that of a success, and `earlier` what the node's earlier attempts wrote."""
        output = self._output
        after = self._after = output.statuses(hasher)
        listing = hasher.listing_of(output.root, after) if listing is None else listing
        before = self._before if was_alone and self._before is not None else after
        if ROOT in before and ROOT in after and _is_another_directory(before[ROOT], after[ROOT]):
            before = {}
        unwritten = set(listing) if self._made_a_link() else _unwritten(listing, before, after)
        read = [one for one in self._old if path_of(output.root, one) in self._read_first]
        updated = {*read, *self._appended_to(listing, before, after, hasher)}
        written = {}
        for relative, item in listing.items():
            noted = earlier.get(output.shown(relative))
            if relative in unwritten:
                is_own = noted == item.signature
            else:  # A file of the user's stays theirs if the attempt only worked it over.
                is_own = relative not in updated or noted == self._old[relative].signature
            if is_own:
                written[output.shown(relative)] = item.signature
        if not was_alone:
            return Verdict(written, f"wrote {output.path} together with another node")
        return Verdict(written, self._dependence(listing, before, after, unwritten, updated))

    def _dependence(
        self,
        listing: Listing,
        before: Statuses,
        after: Statuses,
        unwritten: set[str],
        updated: set[str],
    ) -> str | None:
        if self._made_a_link():
            return f"made {self._output.path} a link"
        # `tar x` gives a file its old time and size again, and often its old inode.
        touched = {one for one in unwritten if _has_new_ctime(before.get(one), after.get(one))}
        touched.update(above for one in list(touched) for above in ancestors(one))
        causes = {NOT_WRITTEN: unwritten - touched, "may not have written": unwritten}
        causes["worked on the earlier"] = updated
        if self._watch is not None and not self._watch.is_complete:
            old_files = {one for one in before if one in listing and listing[one].kind == "file"}
            causes["may have worked on the earlier"] = old_files
        for cause, paths in causes.items():
            if found := [
                one for one in paths if not is_bytecode(one) and not _is_root(one, listing)
            ]:
                return f"{cause} {self._output.shown(max(found))}"
        return None

    def _made_a_link(self) -> bool:
        """A link that was there before is the user's choice of where the output lies."""
        then, now = self._root_before, status_of(self._output.root)
        return bool(now and is_link(now) and not (then and stamp_of(then) == stamp_of(now)))

    def _appended_to(
        self, listing: Listing, before: Statuses, after: Statuses, hasher: Hasher
    ) -> list[str]:
        """The files that have grown, and still begin as they did."""
        found = []
        for relative, old in self._old.items():
            new = listing.get(relative)
            has_grown = new is not None and 0 < old.size < new.size
            if has_grown and relative in before and relative in after:
                is_same_file = before[relative].st_ino == after[relative].st_ino
                if is_same_file and _begins_as(path_of(self._output.root, relative), old, hasher):
                    found.append(relative)
        return found


def _is_root(relative: str, listing: Listing) -> bool:
    """Whether a path is the output's own directory, which a clean build would have too."""
    return relative == ROOT and ROOT in listing and listing[ROOT].kind == "directory"


def _was_written(before: os.stat_result, after: os.stat_result) -> bool:
    """A new ctime alone is no write: `chmod -R` gives one to every leftover."""
    return stamp_of(before)[:3] != stamp_of(after)[:3]


def _has_new_ctime(before: os.stat_result | None, after: os.stat_result | None) -> bool:
    return before is not None and after is not None and before.st_ctime_ns != after.st_ctime_ns


def _is_another_directory(before: os.stat_result, after: os.stat_result) -> bool:
    return stat.S_ISDIR(before.st_mode) and before.st_ino != after.st_ino


def _begins_as(path: str, old: Item, hasher: Hasher) -> bool:
    digest, left = hashlib.sha256(), old.size
    with open(path, "rb") as file:
        while left and (chunk := file.read(min(left, CHUNK))):
            hasher.check()
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest() == old.content


def _unwritten(listing: Listing, before: Statuses, after: Statuses) -> set[str]:
    """The paths that were there before, and not written since. A directory goes by its content."""
    unwritten = set()
    with_written_content = set()
    for relative, item in reversed(list(listing.items())):
        if relative not in before or relative not in after:
            is_written = relative in after
        elif item.kind == "directory":
            is_written = relative in with_written_content
        else:
            is_written = _was_written(before[relative], after[relative])
        if is_written:
            with_written_content.add(relative.rpartition("/")[0])
        else:
            unwritten.add(relative)
    return unwritten
