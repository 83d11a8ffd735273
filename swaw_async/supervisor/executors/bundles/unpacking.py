"""Keeps a bundle's files on disk as its release has them. Everything here blocks."""

import hashlib
import os
import posixpath
import sys
from typing import NamedTuple

from swaw_async.home.modules.bundle_files import facts_of
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.programs.bundle import Bundle, FileFacts, Files
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import (
    is_desktop_clutter,
    is_real_directory,
    is_real_file,
    remove_tree,
    replace,
    staging,
    under,
    walk,
    write_new,
)


class Unpacked(NamedTuple):
    """`notice` tells of files that were not the release's, and where they are now."""

    root: str
    notice: str | None = None


class _Differences(NamedTuple):
    missing: list[str]
    # Changed files, and whatever the release does not have.
    foreign: list[str]


def unpack(runtime: str, executable: str, bundle: Bundle) -> Unpacked:
    """Checks every file, and writes those that are missing or differ."""
    root = os.path.join(runtime, "programs", bundle.digest)
    files = {f"{bundle.directory}/{path}": facts for path, facts in bundle.files.items()}
    try:
        if not any(_differences(root, files)):
            return Unpacked(root)
    except (FileNotFoundError, NotADirectoryError):
        pass  # It was never unpacked, or another call is mending it.
    from filelock import FileLock

    os.makedirs(root, exist_ok=True)
    with FileLock(root + ".lock"):
        missing, foreign = _differences(root, files)
        kept = os.path.join(runtime, "displaced", bundle.digest)
        displaced = _displace(root, foreign, kept)
        _extract(executable, root, {path: files[path] for path in missing})
    if not displaced:
        return Unpacked(root)
    names = some_of([path.partition("/")[2] or path for path in displaced])
    cause = f"the program's files had been changed ({names}), and are as published again"
    step = "a program keeps results in its working directory, not beside itself"
    return Unpacked(root, f"{cause}; what was there is in {kept}; {step}")


def _differences(root: str, files: Files) -> _Differences:
    directories = set()
    for path in files:
        while (path := posixpath.dirname(path)) and path not in directories:
            directories.add(path)
    sound, foreign = set(), []
    for path, status in walk(root):
        if path in files and _is_as_published(under(root, path), status, files[path]):
            sound.add(path)
        elif not (path in directories and is_real_directory(status)):
            parent = posixpath.dirname(path)
            if not parent or parent in directories:
                foreign.append(path)
    return _Differences([path for path in files if path not in sound], foreign)


def _is_as_published(path: str, status: os.stat_result, facts: FileFacts) -> bool:
    can_run = sys.platform == "win32" or status.st_mode & 0o100
    if not is_real_file(status) or (facts.is_executable and not can_run):
        return False
    return facts_of(path).sha256 == facts.sha256


def _displace(root: str, foreign: list[str], kept: str) -> list[str]:
    """Moves files out of the way, since a program may have written its results there."""
    displaced = []
    for path in foreign:
        name = posixpath.basename(path)
        if name == "__pycache__" or is_desktop_clutter(name):
            remove_tree(under(root, path))
            continue
        destination = os.path.join(kept, path.replace("/", "~"))
        os.makedirs(kept, exist_ok=True)
        remove_tree(destination)
        os.rename(under(root, path), destination)
        displaced.append(path)
    return displaced


def _extract(executable: str, root: str, files: Files) -> None:
    import zipfile

    try:
        with zipfile.ZipFile(executable) as archive, staging(os.path.dirname(root)) as staged:
            for path, facts in files.items():
                content = archive.read(path)
                if hashlib.sha256(content).hexdigest() != facts.sha256:
                    raise zipfile.BadZipFile(f"{path} differs from its hash")
                write_new(scratch := os.path.join(staged, "file"), content)
                if facts.is_executable:
                    mode = os.stat(scratch).st_mode
                    os.chmod(scratch, mode | (mode & 0o444) >> 2)
                os.makedirs(os.path.dirname(under(root, path)), exist_ok=True)
                replace(scratch, under(root, path))
    except (zipfile.BadZipFile, KeyError) as error:
        message = f"its files cannot be unpacked ({error}); publish it again"
        raise refuse("invalid-module", message) from None
