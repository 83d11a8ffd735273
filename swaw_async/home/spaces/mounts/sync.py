"""Brings a mount's copy up to date. Rewriting the mount's record is the one step that shows."""

import contextlib
import hashlib
import os
import re
import shutil
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.runs.store import RunStore, is_live
from swaw_async.home.spaces.mounts.listing import Listing, RemoteFile
from swaw_async.home.spaces.mounts.record import REVISION, Mount, lock_space, write_mount
from swaw_async.home.spaces.mounts.remote import Remote
from swaw_async.home.spaces.mounts.revision import Copy, Entry, write_manifest
from swaw_async.home.spaces.resources import find_space
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.names import ancestors
from swaw_async.system.clock import now_ms
from swaw_async.system.files import hash_file, remove_tree, scratch_name, sync_directory, under
from swaw_async.system.threads import map_on_threads

# A plan holds no lock, so a replaced revision stays for long enough for its Run to begin.
GRACE_MS = 15 * 60 * 1000
_INCOMING = ".incoming"
is_made_by_sync = re.compile(rf"{REVISION}(\.json)?|\.incoming|\.tmp-[0-9a-f]+").fullmatch


@dataclass(slots=True)
class SyncProgress:
    """Written by the sync's threads, for another to show. The counts are only for the eye."""

    phase: str = "waiting for another sync"
    listing: Listing = field(default_factory=Listing)
    files: int = 0
    total_files: int = 0
    size: int = 0
    total_size: int = 0

    def count_bytes(self, count: int) -> None:
        self.size += count


class SyncResult(NamedTuple):
    """`restored` are the paths at which the copy had been written to."""

    revision: str
    files: int
    added: list[str]
    changed: list[str]
    removed: list[str]
    restored: list[str]
    skipped: dict[str, str]
    fetched_files: int
    fetched_bytes: int


class _Held(NamedTuple):
    """Content that is on this disk, and where."""

    location: str
    entry: Entry
    was_fetched: bool = False


def revisions_in_use(layout: Layout, name: str) -> dict[str, str]:
    """For each revision of a mount that a live Run reads, one such Run."""
    store, found = RunStore(layout), {}
    for run_id in store.ids():
        directory = os.path.join(store.root, run_id)
        if is_live(directory):
            # A Run that has not written its plan yet made it within the time of grace.
            with contextlib.suppress(Refusal, FileNotFoundError, KeyError):
                record = store.open(run_id)
                found[record.plan["mounts"][name]["revision"]] = run_id
    return found


def sync_mount(
    layout: Layout, name: str, progress: SyncProgress, *, full: bool = False
) -> SyncResult:
    """`full` fetches every file, whatever the remote says of its version."""
    with lock_space(layout, name):
        _, kind, root, mount = find_space(layout, name)
        if mount is None or kind != "remote":
            raise refuse("usage", f"{name} is not mounted from a URL, so there is nothing to sync")
        directory, listing = layout.path("spaces", name), progress.listing
        progress.phase = "listing"
        remote = Remote(mount.source)
        remote.list_into(listing)
        if not listing.files:
            raise _nothing_listed(mount, listing)

        progress.phase = "checking the copy"
        copy = Copy(name, root) if root else None
        old, damage = (copy.files, copy.differences()) if copy else ({}, {})
        held = {
            path: _Held(under(root, path), old[path])
            for path, file in listing.files.items()
            if root and path in old and path not in damage
            if not full and file.mark and file.mark == old[path].mark
        }
        incoming = os.path.join(directory, _INCOMING)
        if full:
            remove_tree(incoming)
        fetched = _fetch_rest(remote, incoming, held, progress)

        progress.phase = "switching"
        added = sorted(held.keys() - old.keys())
        removed = sorted(old.keys() - held.keys())
        changed = sorted(p for p in old if p in held and old[p].sha256 != held[p].entry.sha256)
        revision = mount.revision
        if root and revision and not (added or changed or removed or damage):
            marks = {path: {"mark": one.entry.mark} for path, one in held.items()}
            write_manifest(root, {path: old[path].model_copy(update=marks[path]) for path in old})
        else:
            revision = _build_revision(directory, held)
        _switch(layout, name, mount, revision)
    counts = len(fetched), sum(one.entry.length for one in fetched)
    return SyncResult(
        revision, len(held), added, changed, removed, sorted(damage), listing.skipped, *counts
    )


def _nothing_listed(mount: Mount, listing: Listing) -> Refusal:
    """A wrong prefix or a login page looks just like a remote that was emptied."""
    message = f"{mount.source} lists no files; check the URL and the credentials"
    for path, why in list(listing.skipped.items())[:1]:
        message = f"{mount.source} has no usable file; {quoted(path)} is left out, as {why}"
    return refuse("sync-failed", message)


def _fetch_rest(
    remote: Remote, incoming: str, held: dict[str, _Held], progress: SyncProgress
) -> list[_Held]:
    """Completes `held`, and returns what had to be transferred for that."""
    wanted = sorted(item for item in progress.listing.files.items() if item[0] not in held)
    progress.total_files = len(wanted)
    progress.total_size = sum(file.size or 0 for _, file in wanted)
    progress.phase = "fetching"
    os.makedirs(incoming, exist_ok=True)
    for name in os.listdir(incoming):
        if name.startswith("."):  # Part of a file, from a sync that did not end.
            remove_tree(os.path.join(incoming, name))

    def fetch(item: tuple[str, RemoteFile]) -> _Held:
        found = _fetch(remote, incoming, *item, progress)
        progress.files += 1
        return found

    results = map_on_threads(fetch, wanted, remote.threads)
    held.update(zip((path for path, _ in wanted), results, strict=True))
    return [one for one in results if one.was_fetched]


def _fetch(
    remote: Remote, incoming: str, path: str, file: RemoteFile, progress: SyncProgress
) -> _Held:
    """A whole file is kept under its version's name, so the next try need not fetch it again."""
    key = hashlib.sha256(ascii([path, file.mark or os.urandom(16)]).encode()).hexdigest()
    location = os.path.join(incoming, key[:32])
    # One with a second name lies in a revision too, where it may have been written to.
    is_new = not os.path.exists(location) or os.stat(location).st_nlink > 1
    if is_new:
        partial = scratch_name(location)
        remote.fetch(path, file, partial, progress.count_bytes)
        with open(partial, "r+b") as written:
            os.fsync(written.fileno())
            size = written.seek(0, os.SEEK_END)
        if file.size and size != file.size:
            cause = f"{quoted(path)} was listed with {file.size:,} bytes but came with {size:,}"
            raise refuse("sync-failed", f"{cause}; it changed or was cut short, so sync again")
        os.replace(partial, location)
    else:
        progress.count_bytes(file.size or 0)
    length, digest = hash_file(location)
    entry = Entry(length=length, sha256=digest, modifiedNs=0, mark=file.mark)
    return _Held(location, entry, is_new)


def _build_revision(directory: str, held: dict[str, _Held]) -> str:
    """Unchanged files are shared with the revision before, so a revision costs what changed."""
    revision = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    root = os.path.join(directory, revision)
    os.mkdir(root)
    try:
        folders = sorted({one for path in held for one in ancestors(path)})
        for folder in folders:
            os.mkdir(under(root, folder))
        files = {path: _place(one, under(root, path)) for path, one in held.items()}
        for folder in ("", *folders):
            sync_directory(under(root, folder))
        write_manifest(root, files)
    except OSError:
        remove_tree(root)
        raise
    return revision


def _place(held: _Held, path: str) -> Entry:
    try:
        os.link(held.location, path)
    except OSError:  # Not every file system has hard links.
        with open(held.location, "rb") as old, open(path, "xb") as new:
            shutil.copyfileobj(old, new)
            new.flush()
            os.fsync(new.fileno())
    return held.entry.model_copy(update={"modified_ns": _protect(path).st_mtime_ns})


def _protect(path: str) -> os.stat_result:
    status = os.stat(path)
    if status.st_mode & 0o222:
        os.chmod(path, status.st_mode & 0o555)
    return status


def _switch(layout: Layout, name: str, mount: Mount, revision: str) -> None:
    """Makes the revision current, and deletes those that nobody can still be reading."""
    now, directory = now_ms(), layout.path("spaces", name)
    in_use = revisions_in_use(layout, name)
    retired = {one: at for one, at in mount.retired.items() if one in in_use or now - at < GRACE_MS}
    if mount.revision and mount.revision != revision:
        retired[mount.revision] = now
    update: dict[str, Any] = {"revision": revision, "synced_at_ms": now, "retired": retired}
    write_mount(layout, name, mount.model_copy(update=update))
    kept = {revision, *retired, *in_use}
    for entry in os.listdir(directory):
        if is_made_by_sync(entry) and entry.removesuffix(".json") not in kept:
            with contextlib.suppress(OSError):  # The next sync tries again.
                remove_tree(os.path.join(directory, entry))
    if os.name == "nt":  # Deleting a file's other name there takes its protection away.
        root = os.path.join(directory, revision)
        for path in Copy(name, root).files:
            _protect(under(root, path))
