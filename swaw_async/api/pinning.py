"""The host pointer: which release of `swaw/core/host` a cold start runs."""

import contextlib
import io
import os
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import swaw_async
from swaw_async.client.sandbox import PACKAGE, package_files
from swaw_async.home.layout import Layout
from swaw_async.home.modules.publishing import publish
from swaw_async.home.modules.releases import Release, installed_versions, verify_release
from swaw_async.home.reading import is_plain_directory, read_bounded
from swaw_async.protocol.errors import Refusal, as_refusal, refuse
from swaw_async.protocol.platforms import platform_target_id
from swaw_async.protocol.versions import parse_version
from swaw_async.supervisor.executors.interpreters import launch_prefix
from swaw_async.system.files import is_link, write_atomically

MODULE = "swaw/core/host"
EXECUTABLE = "swaw-async-host"
_HARNESS_EXECUTABLE = "swaw-harness-core.exe"
_MOST_BYTES = 128
# Unpacked, the package can read its data files, and is safe from later changes to the release.
_PIN_MAIN = """import os, shutil, sys, tempfile, zipfile

place = tempfile.mkdtemp(prefix="swaw-pin-")
with zipfile.ZipFile(sys.path[0]) as archive:
    archive.extractall(place)
sys.path[0] = place
try:
    from swaw_async.host.main import main

    main(*sys.argv[1:4], pinned={version!r}, at_exit=lambda: shutil.rmtree(place, True))
finally:
    shutil.rmtree(place, True)
"""


class HostChoice(NamedTuple):
    """The release to run, or none for the installed package. `note` explains an unused pointer."""

    release: Release | None = None
    note: str | None = None


def pointer_path(layout: Layout) -> str:
    return layout.path("host", f"current.{platform_target_id()}")


def choose(layout: Layout, *, searched: bool) -> HostChoice:
    path = pointer_path(layout)
    if not os.path.lexists(path):
        return HostChoice()
    if searched:  # Entering a cloned project and asking for help must not run its code.
        step = "name it with --home or SWAW_HOME if you trust it"
        cause = f"the DataHome was found by searching upward; {step}"
        return HostChoice(note=f"the host pointer is not followed, because {cause}")
    try:
        return _follow(layout, _read_version(path))
    except (Refusal, OSError) as error:
        refusal = as_refusal(error)
        step = "`swaw host unpin` returns to the installed package"
        message = f"the host pointer cannot be followed: {refusal.problems[0].message}; {step}"
        raise refuse("host-pointer", message, file=path) from None


def _read_version(path: str) -> str:
    is_plain_directory(os.path.dirname(path))  # This refuses a link.
    status = os.lstat(path)
    if is_link(status) or not os.path.isfile(path) or status.st_size > _MOST_BYTES:
        raise refuse("", f"it must be a regular file of at most {_MOST_BYTES} bytes")
    text = read_bounded(path, 1024).decode(errors="replace")
    version = text.removesuffix("\n").removesuffix("\r")
    if not text.endswith("\n") or parse_version(version) is None:
        raise refuse("", "it must hold one exact version, such as 1.2.3, and a line end")
    return version


def _follow(layout: Layout, version: str) -> HostChoice:
    if version not in installed_versions(layout, MODULE):
        raise refuse("", f"there is no release {MODULE} {version}")
    release = verify_release(layout, MODULE, version)
    if release.executable == _HARNESS_EXECUTABLE:
        cause = f"{release} is Swaw Harness's own host ({_HARNESS_EXECUTABLE})"
        return HostChoice(note=f"the host pointer is not followed, because {cause}")
    if release.executable != EXECUTABLE:
        raise refuse("", f"the executable of {release} is {release.executable}, not {EXECUTABLE}")
    return HostChoice(release)


def command_of(release: Release) -> list[str]:
    prefix = launch_prefix(release.path, os.environ.get("PATH"))
    return [sys.executable, "-X", "utf8", release.path] if len(prefix) > 1 else list(prefix)


def _pack(version: str) -> io.BytesIO:
    """A zip application whose bytes depend only on the package's files."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), _PIN_MAIN.format(version=version))
        for path in package_files(PACKAGE):
            name = os.path.relpath(path, os.path.dirname(PACKAGE))
            archive.writestr(zipfile.ZipInfo(name), Path(path).read_bytes())
    packed.seek(0)
    return packed


def pin(layout: Layout) -> Release:
    """Publishes the running package as a release, and points to it."""
    version = swaw_async.__version__
    try:
        release = publish(layout, _pack(version), MODULE, version, EXECUTABLE)[0]
    except Refusal as refusal:
        if refusal.code != "version-taken":
            raise
        message = f"other code is already pinned as {version}; remove this release and pin again"
        raise refuse(refusal.code, message, file=refusal.problems[0].file) from None
    path = pointer_path(layout)
    if not is_plain_directory(os.path.dirname(path)):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    write_atomically(path, f"{version}\n".encode())
    return release


def unpin(layout: Layout) -> bool:
    """Removes the pointer, and says whether there was one. The release stays."""
    if is_plain_directory(os.path.dirname(pointer_path(layout))):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(pointer_path(layout))
            return True
    return False
