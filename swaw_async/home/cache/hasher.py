"""Hashes files and trees, and reads only those whose hash is not known. It blocks."""

import hashlib
import itertools
import os
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from weakref import WeakValueDictionary

from swaw_async.home.cache.known_hashes import KnownHashes, Version, version_of
from swaw_async.system.files import is_link, walk
from swaw_async.system.listings import ROOT, Item, Listing, mode_of, path_of
from swaw_async.system.long_paths import at_any_depth, reachable
from swaw_async.system.stamps import CLOCK_STEP_NS, is_trustworthy, stamp_of
from swaw_async.system.threads import holding
from swaw_async.system.trees import CHUNK, Check

# A file from this size is worth a short wait, if that saves reading it a second time.
_LARGE = 16 * CHUNK
# Below this size, reading one file is quicker than asking the database about it.
_WORTH_A_QUERY = 256 * 1024
_FILES_FOR_A_QUERY = 16
_PAUSE_SECONDS = 0.002
# This is called for each file, and returns what to call with each piece of it.
Observer = Callable[[], Callable[[bytes], None]]

_being_read: "WeakValueDictionary[tuple[int, int], threading.Semaphore]" = WeakValueDictionary()
_being_read_lock = threading.Lock()


class Hasher:
    def __init__(self, known: KnownHashes, check: Check) -> None:
        self._known = known
        self.check = check

    def file(self, path: str, status: os.stat_result) -> str:
        return self.files(path, {ROOT: status})[ROOT]

    def files(self, root: str, statuses: Mapping[str, os.stat_result]) -> dict[str, str]:
        """The SHA-256 of each file beneath `root`, given the status that it had just now."""
        known = self._known.get
        versions = map(version_of, statuses.values())
        found = dict(zip(statuses, map(known, versions, itertools.repeat("")), strict=True))
        if all(found.values()):
            return found
        unknown = {path: statuses[path] for path, sha256 in found.items() if not sha256}
        size = sum(status.st_size for status in unknown.values())
        if len(unknown) >= _FILES_FOR_A_QUERY or size >= _WORTH_A_QUERY:
            self.check()
            self._known.load([version_of(status) for status in unknown.values()])
        for relative, status in unknown.items():
            with self.turn_at(status):
                found[relative] = known(version_of(status)) or self._read(path_of(root, relative))
        return found

    def knows_all(self, versions: Iterable[Version]) -> bool:
        return all(map(self._known.get, versions))

    def listing(
        self, root: str, without: Collection[str] = (), observer: Observer | None = None
    ) -> Listing:
        """Lists a file or directory. Links in it are not followed; sockets and pipes are left out.

        With an `observer` every file is read, whether its hash is known or not.
        """
        return self.listing_of(root, self.statuses(root, without), observer)

    def statuses(self, root: str, without: Collection[str] = ()) -> Mapping[str, os.stat_result]:
        statuses = {ROOT: os.stat(root)}
        if stat.S_ISDIR(statuses[ROOT].st_mode):
            for relative, status in walk(root, without):
                self.check()
                statuses[relative] = status
        return statuses

    def listing_of(
        self, root: str, statuses: Mapping[str, os.stat_result], observer: Observer | None = None
    ) -> Listing:
        files = {path: one for path, one in statuses.items() if stat.S_ISREG(one.st_mode)}
        if observer is None:
            hashes = self.files(root, files)
        else:
            hashes = {path: self._read(path_of(root, path), observer()) for path in files}
        listing = {}
        for relative, status in statuses.items():
            mode = mode_of(status)
            if is_link(status):
                listing[relative] = Item("link", at_any_depth(os.readlink, path_of(root, relative)))
            elif relative in files:
                size, mtime_ns = status.st_size, status.st_mtime_ns
                listing[relative] = Item("file", hashes[relative], mode, size, mtime_ns)
            elif stat.S_ISDIR(status.st_mode):
                listing[relative] = Item("directory", mode=mode)
        return listing

    def note_own_change(self, status: os.stat_result, sha256: str) -> None:
        """Keeps the hash of a file that swaw has just linked, or copied with its mtime.

        Its ctime is too new to trust, but a write at this moment would show in its older mtime.
        """
        size, inode, mtime_ns, _ = stamp_of(status)
        if is_trustworthy((size, inode, mtime_ns, mtime_ns), time.time_ns()):
            self._known.add(version_of(status), sha256)

    def turn_at(self, status: os.stat_result) -> AbstractContextManager[None]:
        """Makes threads take turns at a large file, so that each finds what the last has noted."""
        if status.st_size < _LARGE:
            return nullcontext()
        with _being_read_lock:
            turn = _being_read.setdefault((status.st_dev, status.st_ino), threading.Semaphore())
        return holding(turn, self.check)

    def _let_the_clock_pass(self, status: os.stat_result) -> None:
        """Waits until the status of a file that was just written can be trusted."""
        while 0 <= time.time_ns() - status.st_ctime_ns <= CLOCK_STEP_NS:
            time.sleep(_PAUSE_SECONDS)
            self.check()

    def _read(self, path: str, observe: Callable[[bytes], None] | None = None) -> str:
        self.check()
        digest = hashlib.sha256()
        with reachable(path) as short, open(short, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if status.st_size >= _LARGE:
                self._let_the_clock_pass(status)
            read_at_ns = time.time_ns()
            while chunk := file.read(min(CHUNK, status.st_size + 4096)):
                self.check()
                digest.update(chunk)
                if observe is not None:
                    observe(chunk)
            # The files of /proc and the like have no true size, and change without a trace.
            is_ordinary = file.tell() == status.st_size
            is_unchanged = stamp_of(os.fstat(file.fileno())) == stamp_of(status)
        if is_ordinary and is_unchanged and is_trustworthy(stamp_of(status), read_at_ns):
            self._known.add(version_of(status), digest.hexdigest())
        return digest.hexdigest()
