"""One revision of a mount on disk: `<revision>/`, and its manifest `<revision>.json`."""

import bisect
import json
import os
import stat
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from swaw_async.protocol.documents import Document, parse_json
from swaw_async.protocol.errors import Problem, Refusal
from swaw_async.system.files import hash_file, is_link, under, write_atomically
from swaw_async.system.trees import walk

_SCHEMA = "swaw.async.mount-revision/v1"


class Entry(Document):
    """`mark` is what the remote said of the file's version, if that can be trusted."""

    length: int
    sha256: str
    modified_ns: int = Field(alias="modifiedNs")
    mark: str | None


class _Manifest(Document):
    format: Literal["swaw.async.mount-revision/v1"] = Field(alias="schema")
    files: dict[str, Entry]


def write_manifest(root: str, files: Mapping[str, Entry]) -> None:
    table = {path: files[path].model_dump(by_alias=True) for path in sorted(files)}
    write_atomically(root + ".json", json.dumps({"schema": _SCHEMA, "files": table}).encode())


class Copy:
    """`files` is empty if the manifest is lost, as a revision never is."""

    def __init__(self, name: str, root: str) -> None:
        self._name, self.root = name, root
        try:
            with open(root + ".json", "rb") as file:
                self.files = parse_json(file.read(), _Manifest).files
        except (FileNotFoundError, Refusal):
            self.files = {}
        self._paths = sorted(self.files)
        self._checked: dict[str, dict[str, str]] = {}

    def quick_damage(self, path: str) -> list[Problem]:
        """What is wrong at or beneath a path. Only files with a new size or time are read."""
        if self._checked.get(".") != {} and path not in self._checked:
            self._checked[path] = self.differences(path, trust_times=True)
        return self.problems(self._checked.get(path, {}))

    def problems(self, differences: Mapping[str, str]) -> list[Problem]:
        step = f"`swaw space sync {self._name}` restores the copy"
        return [
            Problem(
                "damaged-mount",
                f"this {what}, and only a sync may write to the mount {self._name}; {step}",
                file=os.path.normpath(under(self.root, path)),
            )
            for path, what in sorted(differences.items())
        ]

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
            status, entry = found.pop(one, None), self.files[one]
            if status is None:
                differences[one] = "was deleted"
            elif not stat.S_ISREG(status.st_mode) or status.st_size != entry.length:
                differences[one] = "was changed"
            elif trust_times and status.st_mtime_ns == entry.modified_ns:
                continue
            elif not _has_content(under(self.root, one), entry):
                differences[one] = "was changed"
        return differences | dict.fromkeys(found, "was added")

    def additions(self) -> list[str]:
        """The absolute paths of files that the manifest, if there is one, does not list."""
        found = self._found(".", "").keys() - self.files.keys() if self.files else ()
        return [under(self.root, path) for path in sorted(found)]

    def _found(self, path: str, prefix: str) -> dict[str, os.stat_result]:
        """Everything but directories."""
        start = os.path.normpath(under(self.root, path))
        try:
            status = os.lstat(start)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        if not _is_directory(status):
            return {path: status}
        return {prefix + one: found for one, found in walk(start) if not _is_directory(found)}


def _is_directory(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and not is_link(status)


def _has_content(path: str, entry: Entry) -> bool:
    try:
        return hash_file(path) == (entry.length, entry.sha256)
    except PermissionError:
        return False
