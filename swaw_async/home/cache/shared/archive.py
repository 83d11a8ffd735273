"""An entry with its blobs as one file: gzip of the entry's length, the entry, and each blob.

Nothing that is unpacked is trusted, and no name in it is used before it has been checked.
"""

import contextlib
import gzip
import hashlib
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from swaw_async.home.cache.entry import DamagedEntry, Entry, parse_entry
from swaw_async.home.cache.store import CacheStore, blob_name, disk_use
from swaw_async.system import files
from swaw_async.system.listings import ROOT, Item, Listing
from swaw_async.system.trees import CHUNK

_LONGEST_ENTRY = 256 * 1024**2
# Zeros are written as a hole in pieces of this size.
_PIECE = 64 * 1024
_is_sha256 = re.compile("[0-9a-f]{64}").fullmatch
_FORBIDDEN_IN_A_NAME = "\0\\:" if sys.platform == "win32" else "\0"
# This is told how many more bytes have been dealt with.
OnProgress = Callable[[int], None]


def _blobs_in(entry: Entry) -> list[Item]:
    return list({blob_name(item): item for item in entry.files()}.values())


def _verified_chunks(source: IO[bytes] | gzip.GzipFile, item: Item) -> Iterator[bytes]:
    digest, left = hashlib.sha256(), item.size
    while left and (chunk := source.read(min(left, CHUNK))):
        digest.update(chunk)
        left -= len(chunk)
        yield chunk
    if left or digest.hexdigest() != item.content:
        raise DamagedEntry


def pack(store: CacheStore, entry: Entry, path: str, on_progress: OnProgress) -> None:
    raw = entry.to_bytes()
    with gzip.open(path, "wb", compresslevel=1) as archive:
        archive.write(b"%d\n%b" % (len(raw), raw))
        for item in _blobs_in(entry):
            with open(store.blob_path(item), "rb") as blob:
                for chunk in _verified_chunks(blob, item):
                    archive.write(chunk)
                    on_progress(max(len(chunk), _PIECE))


def unpack(store: CacheStore, key: str, path: str, bound: int, on_progress: OnProgress) -> int:
    """Adds the archive's entry to the cache, and returns the bytes that this took."""
    try:
        with gzip.open(path, "rb") as archive:
            length = archive.readline(12).strip()
            if not length.isdigit() or int(length) > _LONGEST_ENTRY:
                raise DamagedEntry
            entry = parse_entry(archive.read(int(length)), key)
            if not _is_well_formed(entry):
                raise DamagedEntry
            if sum(item.size for item in _blobs_in(entry)) > bound:
                return 0
            with store.adding(entry) as added:
                for item in _blobs_in(entry):
                    added += _add_blob(store, item, _verified_chunks(archive, item), on_progress)
            return added
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DamagedEntry from None


def _add_blob(
    store: CacheStore, item: Item, chunks: Iterator[bytes], on_progress: OnProgress
) -> int:
    scratch = files.scratch_name(store.blob_path(item))
    try:
        with open(scratch, "xb") as blob:
            for chunk in chunks:
                for start in range(0, len(chunk), _PIECE):
                    piece = chunk[start : start + _PIECE]
                    if piece.count(0) == len(piece):
                        blob.seek(len(piece), os.SEEK_CUR)
                    else:
                        blob.write(piece)
                on_progress(max(len(chunk), _PIECE))
            blob.truncate(item.size)
        os.chmod(scratch, item.mode)
        os.utime(scratch, ns=(item.mtime_ns, item.mtime_ns))
        # A blob that is there already may be linked into Runs, and is verified at its next use.
        if os.path.lexists(store.blob_path(item)):
            return 0
        files.replace(scratch, store.blob_path(item))
        return disk_use(os.lstat(store.blob_path(item)))
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(scratch)


def _is_well_formed(entry: Entry) -> bool:
    limits = entry.limits
    if limits.in_place or limits.runs or not isinstance(limits.project, str | None):
        return False
    are_logs = all(item.kind == "file" and _is_an_item(item) for item in entry.logs.values())
    return are_logs and all(map(_is_a_tree, entry.outputs.values()))


def _is_a_tree(listing: Listing) -> bool:
    """Whether each path lies in a directory that is listed before it, and so never past a link."""
    if next(iter(listing), None) != ROOT or listing[ROOT].kind == "link":
        return False
    directories = set()
    for path, item in listing.items():
        parent, _, name = path.rpartition("/")
        is_plain = name not in ("", ".", "..") and set(name).isdisjoint(_FORBIDDEN_IN_A_NAME)
        is_inside = is_plain and parent in directories and not path.startswith("/")
        if not (_is_an_item(item) and (path == ROOT or is_inside) and _can_be_a_path(path)):
            return False
        if item.kind == "directory":
            directories.add(path)
    return True


def _is_an_item(item: Item) -> bool:
    numbers = item.mode, item.size, item.mtime_ns
    if not (isinstance(item.content, str) and all(type(one) is int for one in numbers)):
        return False
    if not (0 <= item.mode <= 0o777 and item.size >= 0 and abs(item.mtime_ns) < 2**63):
        return False
    if item.kind == "file":
        return bool(_is_sha256(item.content))
    if item.kind == "link":
        return not item.size and bool(item.content) and _can_be_a_path(item.content)
    return item.kind == "directory" and not item.size and not item.content


def _can_be_a_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False
