"""Finds Module Releases and verifies them against their manifests."""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.parsing import manifest_from
from swaw_async.home.reading import is_leftover, is_plain_directory, link_problem, read_bounded
from swaw_async.protocol.errors import Problem, Refusal, quoted, refuse
from swaw_async.protocol.names import segment_fault
from swaw_async.protocol.platforms import platform_target_id
from swaw_async.protocol.skill import MANIFEST_FILE, MANIFEST_LIMIT
from swaw_async.protocol.versions import parse_version
from swaw_async.system.files import (
    entry_is_link,
    hash_file,
    is_desktop_clutter,
    is_link,
    is_real_file,
    under,
)

Stamp = tuple[tuple[int, int, int, int], ...]
# A change within one tick of the file system's clock would leave the same stamp.
_CLOCK_TICK_NS = 20_000_000


@dataclass(frozen=True, slots=True)
class Release:
    """A release that was verified. While `stamp` stays as it is, so do its files."""

    module: str
    version: str
    platform: str
    executable: str
    length: int
    sha256: str
    directory: str = field(compare=False)
    stamp: Stamp | None = field(compare=False, repr=False)

    @property
    def path(self) -> str:
        return self.directory + os.sep + self.executable

    def __str__(self) -> str:
        return f"{self.module} {self.version}"

    def to_json(self) -> dict[str, Any]:
        return {
            "module": self.module,
            "version": self.version,
            "platformTargetId": self.platform,
            "executable": self.executable,
            "executableLength": self.length,
            "executableSha256": self.sha256,
        }

    def looks_unchanged(self) -> bool:
        """Whether the files keep their stamp. If they do not, only `verify_release` can tell."""
        try:
            return self.stamp is not None and _stamp(self.directory, self.path) == self.stamp
        except OSError:
            return False


def _stamp(directory: str, executable: str) -> Stamp:
    statuses = map(os.lstat, (directory, directory + os.sep + MANIFEST_FILE, executable))
    return tuple([(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses])


def release_directory(layout: Layout, module: str, platform: str, version: str) -> str:
    return under(layout.modules, f"{module}/{platform}/{version}")


def installed_versions(layout: Layout, module: str, platform: str | None = None) -> list[str]:
    """A module's versions, from the lowest to the highest."""
    path = os.path.dirname(layout.modules)
    for name in ("modules", *module.split("/"), platform or platform_target_id()):
        path = os.path.join(path, name)
        if not is_plain_directory(path):
            return []
    problems: list[Problem] = []
    versions = _subdirectories(path, problems, versions=True)
    if problems:
        raise Refusal(*problems)
    return versions


def _subdirectories(path: str, problems: list[Problem], *, versions: bool = False) -> list[str]:
    names = []
    with os.scandir(path) as entries:
        for entry in entries:
            if is_leftover(entry):
                continue
            if entry_is_link(entry):
                problems.append(link_problem(entry.path))
                continue
            fault = None
            if not entry.is_dir():
                fault = "only directories belong here; remove this file"
            elif not versions:
                fault = segment_fault(entry.name)
            elif parse_version(entry.name) is None:
                fault = f"{quoted(entry.name)} is no version such as 1.2.3; remove it"
            if fault:
                problems.append(Problem("damaged-release", fault, file=entry.path))
            else:
                names.append(entry.name)
    return sorted(names, key=lambda name: (parse_version(name) or (), name))


def every_release(layout: Layout, problems: list[Problem]) -> Iterator[tuple[str, str, str]]:
    """Module, platform and version of each release directory. Strays join `problems`."""
    found = [""] if is_plain_directory(layout.modules) else []
    for level in ("publisher", "group", "module", "platform", "version"):
        parents, found = found, []
        for parent in parents:
            directory = under(layout.modules, parent)
            names = _subdirectories(directory, problems, versions=level == "version")
            found += [f"{parent}/{name}".lstrip("/") for name in names]
    for path in found:
        module, platform, version = path.rsplit("/", 2)
        yield module, platform, version


def verify_release(
    layout: Layout, module: str, version: str, platform: str | None = None
) -> Release:
    platform = platform or platform_target_id()
    directory = release_directory(layout, module, platform, version)
    return verify_directory(directory, module, version, platform)


def verify_directory(directory: str, module: str, version: str, platform: str) -> Release:
    try:
        return _verify(directory, module, version, platform)
    except OSError as error:
        cause = Problem("damaged-release", error.strerror or str(error), file=error.filename)
    except Refusal as refusal:
        cause = refusal.problems[0]
        if cause.code == "link":
            raise
    message = f"the release {module} {version} is damaged: {cause.message}"
    step = f"Restore it, or remove {directory} and publish it again"
    file = cause.file or os.path.join(directory, MANIFEST_FILE)
    raise refuse("damaged-release", f"{message}. {step}", file=file, line=cause.line)


def _verify(directory: str, module: str, version: str, platform: str) -> Release:
    """Refuses with the bare cause, to which `verify_directory` adds the code and the next step."""
    if is_link(os.lstat(directory)):
        raise Refusal(link_problem(directory))
    names = set(os.listdir(directory))
    for name in sorted(names):
        path = os.path.join(directory, name)
        status = os.lstat(path)
        if is_link(status):
            raise Refusal(link_problem(path))
        if not is_real_file(status):
            raise refuse("", "this is not a regular file", file=path)
    if MANIFEST_FILE not in names:
        raise refuse("", f"{MANIFEST_FILE} is missing")
    manifest = manifest_from(read_bounded(os.path.join(directory, MANIFEST_FILE), MANIFEST_LIMIT))
    for key, written, expected in (
        ("module", manifest.module, module),
        ("version", manifest.version, version),
        ("platformTargetId", manifest.platform, platform),
    ):
        if written != expected:
            raise refuse("", f"its {key} is {quoted(written)}, but its path says {expected!r}")
    executable = manifest.executable
    path = os.path.join(directory, executable)
    if executable not in names:
        raise refuse("", "its executable is missing, or named in another letter case", file=path)
    if extra := sorted(filterfalse(is_desktop_clutter, names - {executable, MANIFEST_FILE})):
        rule = "a release holds only its executable and its manifest"
        raise refuse("", rule, file=os.path.join(directory, extra[0]))
    stamp = _stamp(directory, path)
    settled = time.time_ns() - max(part[3] for part in stamp) > _CLOCK_TICK_NS
    length, digest = hash_file(path)
    if length != manifest.length:
        cause = f"its length is {length}, but the manifest says {manifest.length}"
        raise refuse("", cause, file=path)
    if digest != manifest.sha256:
        raise refuse("", "its sha256 differs from the manifest's", file=path)
    # Windows keeps no time of change that a writer cannot set back.
    trusted = stamp if settled and sys.platform != "win32" else None
    return Release(module, version, platform, executable, length, digest, directory, trusted)
