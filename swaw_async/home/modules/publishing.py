"""Puts new Module Releases in place: staged, verified, then renamed under a lock."""

import json
import os
import shutil
from typing import BinaryIO

from swaw_async.home.layout import Layout
from swaw_async.home.modules import releases
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import module_id_fault, segment_fault
from swaw_async.protocol.platforms import platform_target_id
from swaw_async.protocol.skill import MANIFEST_FILE, MANIFEST_SCHEMA
from swaw_async.protocol.versions import parse_version
from swaw_async.system.files import (
    hash_file,
    make_executable,
    staging,
    sync_directory,
    sync_to_disk,
    write_new,
)


def check_names(module: str, version: str, executable: str) -> None:
    if fault := module_id_fault(module):
        raise refuse("invalid-module", f"the module id is not valid: {fault}")
    if parse_version(version) is None:
        message = f"{quoted(version)} is no version; write X.Y.Z, without leading zeros"
        raise refuse("invalid-module", message)
    fault = segment_fault(executable)
    if executable == MANIFEST_FILE:
        fault = "the manifest has that name"
    if fault:
        message = f"the executable's name is not valid: {fault} (--name sets it)"
        raise refuse("invalid-module", message)


def publish(
    layout: Layout, content: BinaryIO, module: str, version: str, executable: str
) -> tuple[releases.Release, bool]:
    """The release, and whether it is new. Other bytes under a used version are refused."""
    check_names(module, version, executable)
    platform = platform_target_id()
    with staging(layout.scratch) as staged:
        _stage(staged, content, module, version, executable)
        candidate = releases.verify_directory(staged, module, version, platform)
        with layout.lock("modules"):
            is_new = version not in releases.installed_versions(layout, module)
            if is_new:
                destination = releases.release_directory(layout, module, platform, version)
                os.makedirs(os.path.dirname(destination), exist_ok=True)
                os.rename(staged, destination)
                sync_directory(os.path.dirname(destination))
    release = releases.verify_release(layout, module, version)
    if release != candidate:
        cause = f"{release} is already published with other bytes or another name"
        message = f"{cause}, and a release never changes; publish this as a new version"
        raise refuse("version-taken", message, file=release.directory)
    return release, is_new


def _stage(staged: str, content: BinaryIO, module: str, version: str, executable: str) -> None:
    path = os.path.join(staged, executable)
    with open(path, "xb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        sync_to_disk(file.fileno())
    make_executable(path)
    length, digest = hash_file(path)
    manifest = {
        "schema": MANIFEST_SCHEMA,
        "module": module,
        "version": version,
        "platformTargetId": platform_target_id(),
        "executable": {"name": executable, "length": length, "sha256": digest},
    }
    text = json.dumps(manifest, indent=2) + "\n"
    write_new(os.path.join(staged, MANIFEST_FILE), text.encode(), sync=True)
    sync_directory(staged)
