"""What is recorded of a mount: `.mounts/<name>.json`, and a manifest beside each revision."""

import bisect
import json
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Annotated, Literal

from pydantic import Field

from swaw_async.home.layout import Layout
from swaw_async.home.reading import read_bounded
from swaw_async.home.spaces.mounts.urls import without_secrets
from swaw_async.protocol.documents import Document, parse_json
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.system import files
from swaw_async.system.files import is_real_directory, under

_LIMIT = 1024 * 1024
REVISION = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{4}"
Revision = Annotated[str, Field(pattern=f"^{REVISION}$")]


class Mount(Document):
    """A local directory read in place, or a URL with the revision of its copy.

    A relative `source` starts at the project directory. `retired` says when each earlier
    revision stopped being the current one.
    """

    format: Literal["swaw.async.mount/v1"] = Field(default="swaw.async.mount/v1", alias="schema")
    kind: Literal["local", "remote"]
    source: Annotated[str, Field(pattern=r"^[^\x00]+$")]
    revision: Revision | None = None
    synced_at_ms: int = Field(default=0, alias="syncedAtUnixMs")
    retired: dict[Revision, int] = Field(default_factory=dict)


def mount_file(layout: Layout, name: str) -> str:
    """The record's path. It lies outside the space, so that no file there can pass for it."""
    return layout.path("spaces", ".mounts", f"{name}.json")


def read_mount(layout: Layout, name: str) -> Mount | None:
    path = mount_file(layout, name)
    try:
        return parse_json(read_bounded(path, _LIMIT), Mount)
    except FileNotFoundError:
        return None
    except Refusal as refusal:
        cause = refusal.problems[0].message.partition(";")[0]
        step = f"run `swaw space remove {name}` and mount it again"
        raise refuse("invalid-mount", f"{without_secrets(cause)}; {step}", file=path) from None


def lock_space(layout: Layout, name: str) -> AbstractContextManager[None]:
    """The lock for creating, syncing or removing a space. Readers need none."""
    return layout.lock(f"space.{layout.user}.{name}")


def write_mount(layout: Layout, name: str, mount: Mount) -> None:
    path = mount_file(layout, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    fields = {"format", "kind", "source"} if mount.kind == "local" else None
    document = mount.model_dump(by_alias=True, include=fields)
    files.write_atomically(path, json.dumps(document, indent=2).encode() + b"\n")


class RevisionFile(Document):
    """One fetched file. `mark` is what the remote said of its version, if that can be trusted."""

    length: int
    sha256: str
    modified_ns: int = Field(alias="modifiedNs")
    mark: str | None


class _RevisionManifest(Document):
    format: Literal["swaw.async.mount-revision/v1"] = Field(alias="schema")
    files: dict[str, RevisionFile]


def write_manifest(root: str, entries: Mapping[str, RevisionFile]) -> None:
    table = {path: entries[path].model_dump(by_alias=True) for path in sorted(entries)}
    document = {"schema": "swaw.async.mount-revision/v1", "files": table}
    files.write_atomically(root + ".json", json.dumps(document).encode())


class MountCopy:
    """A revision on disk, beside its manifest. `files` is empty only if the manifest is lost."""

    def __init__(self, name: str, root: str) -> None:
        self._name = name
        self.root = root
        try:
            with open(root + ".json", "rb") as file:
                self.files = parse_json(file.read(), _RevisionManifest).files
        except (FileNotFoundError, Refusal):
            self.files = {}
        self._paths = sorted(self.files)
        self._checked: dict[str, dict[str, str]] = {}

    def quick_damage(self, path: str) -> list[Problem]:
        """What is wrong at or beneath a path. Only files with a new size or time are read."""
        is_all_sound = self._checked.get(".") == {}
        if not is_all_sound and path not in self._checked:
            self._checked[path] = self.differences(path, trust_times=True)
        return self.problems(self._checked.get(path, {}))

    def problems(self, differences: Mapping[str, str]) -> list[Problem]:
        step = f"`swaw space sync {self._name}` restores the copy"
        problems = []
        for path, what in sorted(differences.items()):
            message = f"this {what}, and only a sync may write to the mount {self._name}; {step}"
            file = os.path.normpath(under(self.root, path))
            problems.append(Problem("damaged-mount", message, file=file))
        return problems

    def differences(self, path: str = ".", *, trust_times: bool = False) -> dict[str, str]:
        """What has happened to each path that is no longer as it was fetched."""
        if not self.files:
            return {".": "has lost its manifest"}
        prefix = "" if path == "." else path + "/"
        start = bisect.bisect_left(self._paths, prefix)
        end = bisect.bisect_left(self._paths, path + "0") if prefix else None  # "0" follows "/".
        expected = [path] if path in self.files else self._paths[start:end]
        found = self._found(path, prefix)
        differences = {}
        for one in expected:
            status = found.pop(one, None)
            entry = self.files[one]
            if status is None:
                differences[one] = "was deleted"
            elif not stat.S_ISREG(status.st_mode) or status.st_size != entry.length:
                differences[one] = "was changed"
            elif trust_times and status.st_mtime_ns == entry.modified_ns:
                continue
            elif not _has_content(under(self.root, one), entry):
                differences[one] = "was changed"
        return differences | dict.fromkeys(_without_clutter(found), "was added")

    def additions(self) -> list[str]:
        """The absolute paths of files that the manifest, if there is one, does not list."""
        if not self.files:
            return []
        added = self._found(".", "").keys() - self.files.keys()
        return [under(self.root, path) for path in sorted(_without_clutter(added))]

    def _found(self, path: str, prefix: str) -> dict[str, os.stat_result]:
        """Everything but directories at or beneath a path."""
        start = os.path.normpath(under(self.root, path))
        status = files.status_of(start)
        if status is None:
            return {}
        if not is_real_directory(status):
            return {path: status}
        beneath = files.walk(start)
        return {prefix + one: found for one, found in beneath if not is_real_directory(found)}


def _without_clutter(paths: Iterable[str]) -> list[str]:
    return [one for one in paths if not files.is_desktop_clutter(one.rpartition("/")[2])]


def _has_content(path: str, entry: RevisionFile) -> bool:
    try:
        return files.hash_file(path) == (entry.length, entry.sha256)
    except PermissionError:
        return False
