"""Brings a mount's copy up to date. Rewriting the mount's record is the one step that shows."""

import contextlib
import functools
import hashlib
import math
import os
import re
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.runs.journal import is_live
from swaw_async.home.runs.store import RunStore
from swaw_async.home.spaces.mounts import record
from swaw_async.home.spaces.mounts.listing import RemoteListing
from swaw_async.home.spaces.mounts.record import REVISION, Mount, MountCopy, RevisionFile
from swaw_async.home.spaces.mounts.remote import Remote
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
    """How far a sync has come. Its threads count without a lock, so this is only for show."""

    step: str = "waiting for another sync"
    listing: RemoteListing = field(default_factory=RemoteListing)
    files: int = 0
    total_files: int = 0
    size: int = 0
    total_size: int = 0
    waits_until: float = 0

    @property
    def phase(self) -> str:
        seconds = math.ceil(self.waits_until - time.monotonic())
        return f"waiting {seconds} s for the busy server" if seconds > 0 else self.step

    def note_wait(self, seconds: float) -> None:
        self.waits_until = time.monotonic() + seconds

    def count_bytes(self, count: int) -> None:
        self.size += count


class SyncResult(NamedTuple):
    """What a sync did. `restored` are the paths at which the copy had been written to."""

    revision: str
    files: int
    added: list[str]
    changed: list[str]
    removed: list[str]
    restored: list[str]
    skipped: dict[str, str]
    fetched_files: int
    fetched_bytes: int


class _LocalFile(NamedTuple):
    """A remote file's content on this disk."""

    location: str
    entry: RevisionFile
    was_fetched: bool = False


def revisions_in_use(layout: Layout, name: str) -> dict[str, str]:
    """For each revision of a mount that a live Run reads, one such Run."""
    store = RunStore(layout)
    found = {}
    for run_id in store.ids():
        if is_live(os.path.join(store.root, run_id)):
            # A Run that has not written its plan yet made it within the time of grace.
            with contextlib.suppress(Refusal, FileNotFoundError, KeyError):
                found[store.open(run_id).plan["mounts"][name]["revision"]] = run_id
    return found


def sync_mount(
    layout: Layout, name: str, progress: SyncProgress, *, full: bool = False
) -> SyncResult:
    """Syncs one mount. `full` fetches every file, whatever the remote says of its version."""
    with record.lock_space(layout, name):
        _, kind, root, mount = find_space(layout, name)
        if mount is None or kind != "remote":
            raise refuse("usage", f"{name} is not mounted from a URL, so there is nothing to sync")
        directory = layout.path("spaces", name)
        listing = progress.listing
        progress.step = "listing"
        remote = Remote(mount.source, progress.note_wait)
        remote.list_into(listing)
        if not listing.files:  # A wrong prefix or a login page gives an empty listing too.
            message = f"{mount.source} lists no files; check the URL and the credentials"
            if listing.skipped:
                path, why = next(iter(listing.skipped.items()))
                message = f"{mount.source} has no usable file; {quoted(path)} is left out, as {why}"
            raise refuse("sync-failed", message)

        progress.step = "checking the copy"
        copy = MountCopy(name, root) if root else None
        old = copy.files if copy else {}
        _refuse_doubtful_removal(name, listing, old)
        damage = copy.differences() if copy else {}
        local = {}
        if root and not full:
            for path, file in listing.files.items():
                if path in old and path not in damage and file.mark and file.mark == old[path].mark:
                    local[path] = _LocalFile(under(root, path), old[path])
        incoming = os.path.join(directory, _INCOMING)
        if full:
            remove_tree(incoming)
        fetched = _fetch_rest(remote, incoming, local, progress)

        progress.step = "switching"
        added = sorted(local.keys() - old.keys())
        removed = sorted(old.keys() - local.keys())
        changed = sorted(p for p in old if p in local and old[p].sha256 != local[p].entry.sha256)
        revision = mount.revision
        if root and revision and not (added or changed or removed or damage):
            for path, one in local.items():
                old[path] = old[path].model_copy(update={"mark": one.entry.mark})
            record.write_manifest(root, old)
        else:
            revision = _build_revision(directory, local)
        _switch(layout, name, mount, revision)
    counts = len(fetched), sum(one.entry.length for one in fetched)
    return SyncResult(
        revision, len(local), added, changed, removed, sorted(damage), listing.skipped, *counts
    )


def _refuse_doubtful_removal(name: str, listing: RemoteListing, old: Iterable[str]) -> None:
    prefixes = tuple(listing.doubtful)
    for path in old:
        if path.startswith(prefixes) and path not in listing.files:
            cause = f"{name} would lose {quoted(path)}, as a page that is no listing"
            cause += ", such as a sign-in page or a notice, has taken the place of its directory"
            step = (
                f"check the credentials, or if the files are gone, remove {name} and mount it again"
            )
            raise refuse("sync-failed", f"{cause}; {step}")


def _fetch_rest(
    remote: Remote, incoming: str, local: dict[str, _LocalFile], progress: SyncProgress
) -> list[_LocalFile]:
    """Completes `local`, and returns what had to be transferred for that."""
    listed = progress.listing.files
    wanted = sorted(listed.keys() - local.keys())
    progress.total_files = len(wanted)
    progress.total_size = sum(listed[path].size or 0 for path in wanted)
    progress.step = "fetching"
    os.makedirs(incoming, exist_ok=True)
    for name in os.listdir(incoming):
        if name.startswith("."):  # Part of a file, from a sync that did not end.
            remove_tree(os.path.join(incoming, name))
    fetch = functools.partial(_fetch, remote, incoming, progress)
    results = map_on_threads(fetch, wanted, remote.threads)
    local.update(zip(wanted, results, strict=True))
    return [one for one in results if one.was_fetched]


def _fetch(remote: Remote, incoming: str, progress: SyncProgress, path: str) -> _LocalFile:
    """Fetches one file. It is kept under its version's name, so a next try can use it."""
    file = progress.listing.files[path]
    key = hashlib.sha256(ascii([path, file.mark or os.urandom(16)]).encode()).hexdigest()
    location = os.path.join(incoming, key[:32])
    # A file with a second hard link lies in a revision too, where it may have been written to.
    is_new = not os.path.exists(location) or os.stat(location).st_nlink > 1
    if is_new:
        partial = scratch_name(location)
        remote.fetch(path, file, partial, progress.count_bytes)
        with open(partial, "r+b") as written:
            os.fsync(written.fileno())  # The manifest's sync empties the drive's cache for all.
            size = written.seek(0, os.SEEK_END)
        if file.size and size != file.size:
            cause = f"{quoted(path)} was listed with {file.size:,} bytes but came with {size:,}"
            raise refuse("sync-failed", f"{cause}; it changed or was cut short, so sync again")
        os.replace(partial, location)
    else:
        progress.count_bytes(file.size or 0)
    length, digest = hash_file(location)
    entry = RevisionFile(length=length, sha256=digest, modifiedNs=0, mark=file.mark)
    progress.files += 1
    return _LocalFile(location, entry, is_new)


def _build_revision(directory: str, local: dict[str, _LocalFile]) -> str:
    """Makes a new revision. It shares unchanged files with the last, so it costs what changed."""
    revision = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    root = os.path.join(directory, revision)
    os.mkdir(root)
    try:
        folders = sorted({one for path in local for one in ancestors(path)})
        for folder in folders:
            os.mkdir(under(root, folder))
        files = {path: _place(one, under(root, path)) for path, one in local.items()}
        for folder in ("", *folders):
            sync_directory(under(root, folder))
        record.write_manifest(root, files)
    except OSError:
        remove_tree(root)
        raise
    return revision


def _place(file: _LocalFile, path: str) -> RevisionFile:
    try:
        os.link(file.location, path)
    except OSError:  # Not every file system has hard links.
        with open(file.location, "rb") as old, open(path, "xb") as new:
            shutil.copyfileobj(old, new)
            new.flush()
            os.fsync(new.fileno())
    return file.entry.model_copy(update={"modified_ns": _make_read_only(path).st_mtime_ns})


def _make_read_only(path: str) -> os.stat_result:
    status = os.stat(path)
    if status.st_mode & 0o222:
        os.chmod(path, status.st_mode & 0o555)
    return status


def _switch(layout: Layout, name: str, mount: Mount, revision: str) -> None:
    """Makes the revision current, and deletes those that nobody can still be reading."""
    now = now_ms()
    directory = layout.path("spaces", name)
    in_use = revisions_in_use(layout, name)
    retired = {one: at for one, at in mount.retired.items() if one in in_use or now - at < GRACE_MS}
    if mount.revision and mount.revision != revision:
        retired[mount.revision] = now
    update = {"revision": revision, "synced_at_ms": now, "retired": retired}
    record.write_mount(layout, name, mount.model_copy(update=update))
    kept = {revision, *retired, *in_use}
    for entry in os.listdir(directory):
        if is_made_by_sync(entry) and entry.removesuffix(".json") not in kept:
            with contextlib.suppress(OSError):  # The next sync tries again.
                remove_tree(os.path.join(directory, entry))
    if os.name == "nt":  # Deleting a file's other name there takes its protection away.
        root = os.path.join(directory, revision)
        for path in MountCopy(name, root).files:
            _make_read_only(under(root, path))
