"""The cache on disk: an entry for each result, and each distinct file once, as a blob.

An entry appears by one rename. It is verified at every use, and so is each blob.
"""

import contextlib
import os
from collections.abc import Iterator

from swaw_async.home.cache.entry import DamagedEntry, Entry, parse_entry
from swaw_async.home.cache.hasher import Hasher
from swaw_async.home.layout import Layout
from swaw_async.system import files, trees
from swaw_async.system.listings import Item, mode_of

# The whole content of an entry whose result a failure has disproved.
DISPROVED = b"disproved\n"


class DisprovedEntry(Exception):
    """The node has failed with this key since it was stored, here or in the shared cache."""


def blob_name(item: Item) -> str:
    """Hard links share a mode, so each mode has a blob of its own."""
    return f"{item.content}-{item.mode:03o}"


def disk_use(status: os.stat_result) -> int:
    """The bytes that a file takes. The holes of a sparse one take none."""
    return min(status.st_size, getattr(status, "st_blocks", status.st_size) * 512)


class CacheStore:
    def __init__(self, layout: Layout) -> None:
        self.entries = layout.path("cache", "entries")
        self.blobs = layout.path("cache", "blobs")

    def entry_path(self, key: str) -> str:
        return self.entries + os.sep + key

    def blob_path(self, item: Item) -> str:
        return self.blobs + os.sep + blob_name(item)

    def read(self, key: str) -> Entry | None:
        try:
            with open(self.entry_path(key), "rb", buffering=0) as file:
                raw = file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            raise DamagedEntry from None
        if raw == DISPROVED:
            raise DisprovedEntry
        return parse_entry(raw, key)

    def mark_used(self, key: str) -> None:
        with contextlib.suppress(OSError):
            os.utime(self.entry_path(key))

    def discard(self, key: str) -> None:
        with contextlib.suppress(OSError):
            files.remove_tree(self.entry_path(key))

    def discard_with_logs(self, entry: Entry) -> None:
        """Also removes the blobs of its logs, which would else stay until the next trim."""
        self.discard(entry.key)
        for item in entry.logs.values():
            with contextlib.suppress(OSError):
                os.unlink(self.blob_path(item))

    def disprove(self, key: str) -> None:
        """Replaces an entry by a mark, so that a shared cache does not bring it back."""
        with contextlib.suppress(OSError):
            os.makedirs(self.entries, exist_ok=True)
            files.write_atomically(self.entry_path(key), DISPROVED, sync=False)

    @contextlib.contextmanager
    def adding(self, entry: Entry) -> Iterator[int]:
        """Publishes an entry once the block has added its blobs. It gives the entry's own size.

        Until then the entry has a hidden name, which keeps a prune from taking those blobs.
        """
        os.makedirs(self.entries, exist_ok=True)
        os.makedirs(self.blobs, exist_ok=True)
        hidden = os.path.join(self.entries, f".{os.urandom(8).hex()}.{entry.key}")
        raw = entry.to_bytes()
        try:
            files.write_new(hidden, raw)
            yield len(raw)
            if os.path.isdir(self.entry_path(entry.key)):
                self.discard(entry.key)
            files.replace(hidden, self.entry_path(entry.key))
        finally:
            files.remove_tree(hidden)

    def verified_blob(self, item: Item, hasher: Hasher) -> str:
        """The path of a blob that is sound. A damaged one is removed and reported."""
        path = self.blob_path(item)
        status = os.lstat(path)
        is_as_listed = files.is_real_file(status) and mode_of(status) == item.mode
        if not is_as_listed or hasher.file(path, status) != item.content:
            files.remove_tree(path)
            raise DamagedEntry
        return path

    def has_blob(self, item: Item, hasher: Hasher) -> bool:
        try:
            self.verified_blob(item, hasher)
        except (FileNotFoundError, DamagedEntry):
            return False
        return True

    def add_blob(self, item: Item, source: str, hasher: Hasher, *, by_link: bool) -> None:
        """Makes a file, which was just listed as `item`, the blob for its content."""
        scratch = files.scratch_name(self.blob_path(item))
        try:
            if not (by_link and try_to_link(source, scratch)):
                trees.copy_file(source, scratch, hasher.check)
                os.chmod(scratch, item.mode)
            files.replace(scratch, self.blob_path(item))
        finally:
            files.remove_tree(scratch)
        status = os.lstat(self.blob_path(item))
        if (status.st_size, status.st_mtime_ns) == (item.size, item.mtime_ns):
            hasher.note_own_change(status, item.content)


def try_to_link(source: str, destination: str) -> bool:
    """Makes a hard link. Some file systems have none, and the others limit their number."""
    try:
        os.link(source, destination)
    except OSError:
        return False
    return True
