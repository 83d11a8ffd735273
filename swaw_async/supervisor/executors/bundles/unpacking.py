"""Keeps a bundle's files on disk as its release has them. Everything here blocks."""

import contextlib
import hashlib
import os
import posixpath
import sys
from collections.abc import Container, Iterator
from typing import NamedTuple

from swaw_async.home.modules.bundle_files import facts_of
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.programs.bundle import Bundle, FileFacts, Files
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import (
    is_desktop_clutter,
    is_real_directory,
    is_real_file,
    make_executable,
    remove_tree,
    replace,
    staging,
    status_of,
    under,
    write_new,
)


class Unpacked(NamedTuple):
    """`passed_over` names the changes for which an earlier copy could not be used."""

    root: str
    passed_over: str | None = None


class _Differences(NamedTuple):
    missing: list[str]
    # Changed files, and whatever the release does not have.
    foreign: list[str]

    @property
    def changes(self) -> list[str]:
        """What may be someone's work, unlike bytecode and the like."""
        names = {path: posixpath.basename(path) for path in self.foreign}
        return [
            path
            for path, name in names.items()
            if name != "__pycache__" and not is_desktop_clutter(name)
        ]


def unpack(runtime: str, executable: str, bundle: Bundle) -> Unpacked:
    """A directory in which every file is the release's.

    A copy with changes is left as it is, and a new one is made beside it: a program may have
    written its results there, or may still be doing so.
    """
    copies, files = os.path.join(runtime, "programs", bundle.digest), bundle.unpacked_files
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # It is new, or being mended.
        root = os.path.join(copies, str(_latest_number(copies)))
        if not any(_differences(root, files)):
            return Unpacked(root)
    from filelock import FileLock

    os.makedirs(copies, exist_ok=True)
    with FileLock(copies + ".lock"):
        number = _latest_number(copies)
        os.makedirs(root := os.path.join(copies, str(number)), exist_ok=True)
        differences = _differences(root, files)
        if passed_over := _describe(root, differences.changes):
            os.mkdir(root := os.path.join(copies, str(number + 1)))
            differences = _Differences(list(files), [])
        for path in differences.foreign:
            remove_tree(under(root, path))
        _extract(executable, root, {path: files[path] for path in differences.missing})
    return Unpacked(root, passed_over)


def changes_in(root: str, bundle: Bundle) -> str | None:
    """Names what has been written in a copy."""
    with contextlib.suppress(OSError):
        return _describe(root, _differences(root, bundle.unpacked_files).changes)
    return None


def _describe(root: str, changes: list[str]) -> str | None:
    return f"{some_of(changes)} in {root}" if changes else None


def _directories_of(files: Files) -> set[str]:
    directories = set()
    for path in files:
        while (path := posixpath.dirname(path)) and path not in directories:
            directories.add(path)
    return directories


def paths_of(root: str, bundle: Bundle) -> list[str]:
    """Every file and directory of a copy."""
    files = bundle.unpacked_files
    return [root, *(under(root, path) for path in (*_directories_of(files), *files))]


def _latest_number(copies: str) -> int:
    return max((int(name) for name in os.listdir(copies) if name.isdecimal()), default=1)


def _differences(root: str, files: Files) -> _Differences:
    directories = _directories_of(files)
    sound, foreign = set(), []
    # Only the release's own directories are entered, as a running program may be changing others.
    for path, status in _entries(root, directories):
        if path in files and _is_as_published(under(root, path), status, files[path]):
            sound.add(path)
        elif not (path in directories and is_real_directory(status)):
            foreign.append(path)
    return _Differences([path for path in files if path not in sound], sorted(foreign))


def _entries(root: str, directories: Container[str]) -> Iterator[tuple[str, os.stat_result]]:
    pending = os.listdir(root)
    while pending:
        path = pending.pop()
        if status := status_of(under(root, path)):
            yield path, status
            if path in directories and is_real_directory(status):
                pending += [f"{path}/{name}" for name in os.listdir(under(root, path))]


def _is_as_published(path: str, status: os.stat_result, facts: FileFacts) -> bool:
    can_run = sys.platform == "win32" or status.st_mode & 0o100
    if not is_real_file(status) or (facts.is_executable and not can_run):
        return False
    return facts_of(path).sha256 == facts.sha256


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
                    make_executable(scratch)
                os.makedirs(os.path.dirname(under(root, path)), exist_ok=True)
                replace(scratch, under(root, path))
    except (zipfile.BadZipFile, KeyError) as error:
        message = f"its files cannot be unpacked ({error}); publish it again"
        raise refuse("invalid-module", message) from None
