"""Puts new Module Releases in place: staged, verified, then renamed under a lock."""

import io
import json
import os
import shutil
import sys
from typing import BinaryIO

from swaw_async.home.layout import Layout
from swaw_async.home.modules import releases
from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import module_id_fault, segment_fault
from swaw_async.protocol.platforms import platform_target_id
from swaw_async.protocol.skill import MANIFEST_FILE, MANIFEST_SCHEMA
from swaw_async.protocol.versions import parse_version
from swaw_async.system.files import hash_file, staging, sync_directory, sync_to_disk, write_new

_CLUTTER_NAMES = ("__pycache__", "Thumbs.db", "desktop.ini")
_PACKAGE_MAIN = """import os, runpy, sys

sys.path.append(os.path.join(os.path.dirname(__file__), {name!r}))
runpy.run_module({name!r}, run_name="__main__", alter_sys=True)
"""


def open_source(path: str) -> io.BytesIO | io.BufferedReader:
    """The bytes that publishing a file or a Python package directory would store."""
    if os.path.isdir(path):
        return io.BytesIO(_pack_package(path))
    if not os.path.isfile(path):
        message = "there is no such file; name a binary, a script or a Python package directory"
        raise refuse("invalid-module", message, file=path)
    return open(path, "rb")


def is_source_clutter(name: str) -> bool:
    return name.startswith(".") or name.endswith(("~", ".pyc")) or name in _CLUTTER_NAMES


def _pack_package(root: str) -> bytes:
    """A zip application whose bytes depend only on the names and contents of the files."""
    import zipfile

    if not os.path.isfile(os.path.join(root, "__main__.py")):
        message = "a Python package needs a __main__.py to be run; add one"
        raise refuse("invalid-module", message, file=root)
    files: dict[str, bytes] = {}
    prefix = ""
    if os.path.isfile(os.path.join(root, "__init__.py")):
        # Keeping the package's own name keeps its relative and absolute imports working.
        name = os.path.basename(os.path.abspath(root)).replace(".", "_")
        files["__main__.py"] = _PACKAGE_MAIN.format(name=name).encode()
        prefix = name + "/"
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = [name for name in subdirectories if not is_source_clutter(name)]
        for name in subdirectories + [one for one in names if not is_source_clutter(one)]:
            path = os.path.join(directory, name)
            relative = prefix + os.path.relpath(path, root).replace(os.sep, "/")
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    files[relative] = file.read()
            elif os.path.isdir(path) and not os.path.islink(path):
                files[relative + "/"] = b""
            else:
                message = "only files and real directories can be packed; replace or remove it"
                raise refuse("invalid-module", message, file=path)
    packed = io.BytesIO()
    packed.write(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            archive.writestr(entry, files[name])
    return packed.getvalue()


def _check_names(module: str, version: str, executable: str) -> None:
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
    _check_names(module, version, executable)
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
    if sys.platform != "win32":
        mode = os.stat(path).st_mode
        os.chmod(path, mode | (mode & 0o444) >> 2)  # Whoever may read it may run it.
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
