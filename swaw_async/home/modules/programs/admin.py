#!/usr/bin/env python3
"""The built-in module swaw/core/admin. It outlives the package, so it imports none of it."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

USAGE = """usage: swaw core/admin/user/create USER_ID
Creates a Harness user with a copy of admin's map core, or finishes an interrupted creation.
USER_ID is 1 to 16 of a-z, 0-9 and single hyphens, with a letter first and no hyphen last.
"""
SCHEMA = "swaw.harness.user/v1"
USER_ID = r"(?!(?:con|prn|aux|nul|com[1-9]|lpt[1-9])\Z)(?=.{1,16}\Z)[a-z](?:-?[a-z0-9])*"
SUFFIXES = (".exe", ".sh") if sys.platform == "win32" else (".sh", ".exe")

SHELL_LAUNCHER = """#!/bin/sh
# Calls swaw as the Harness user {user}. user.json holds this file's hash, so do not edit it.
case $0 in /*) self=$0 ;; *) self=./$0 ;; esac
while [ -L "$self" ]; do
  target=$(readlink "$self") || exit 1
  case $target in /*) self=$target ;; *) self=${{self%/*}}/$target ;; esac
done
command -v swaw >/dev/null 2>&1 || {{
  echo '[ERROR] swaw is not on PATH; install swaw-async, or activate its environment' >&2
  exit 127
}}
exec swaw --home "${{self%/*}}/" --user {user} "$@"
"""

# Windows would look in the current directory first, so PATH is searched by hand.
WINDOWS_LAUNCHER = """import os, signal, subprocess, sys

folders = [one.strip('"') for one in os.environ.get("PATH", "").split(os.pathsep)]
programs = [os.path.join(one, "swaw.exe") for one in folders if os.path.isabs(one)]
home = os.path.dirname(os.path.realpath(sys.argv[0]))
programs = [one for one in programs if os.path.isfile(one)]
programs = [one for one in programs if os.path.dirname(os.path.realpath(one)) != home]
if not programs:
    message = "swaw is not on PATH; install swaw-async, or activate its environment"
    print("[ERROR]", message, file=sys.stderr)
    sys.exit(127)
for number in (signal.SIGINT, signal.SIGBREAK):  # swaw hears them too, and decides.
    signal.signal(number, lambda *_: None)
code = subprocess.call([programs[0], "--home", home, "--user", {user!r}, *sys.argv[1:]])
sys.exit(code - 2**32 if code >= 2**31 else code)
"""


class Refused(Exception):
    pass


def launcher_stub() -> bytes:
    """distlib's program that runs the archive appended to it. Python ships it inside pip."""
    import importlib.util
    import sysconfig
    import zipfile

    name = {"win32": "t32.exe", "win-arm64": "t64-arm.exe"}.get(sysconfig.get_platform(), "t64.exe")
    inside = f"pip/_vendor/distlib/{name}"
    for wheel in Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled").glob("pip-*.whl"):
        with zipfile.ZipFile(wheel) as archive, contextlib.suppress(KeyError):
            return archive.read(inside)
    pip = importlib.util.find_spec("pip")
    if pip and pip.origin and (stub := Path(pip.origin).parent.parent / inside).is_file():
        return stub.read_bytes()
    raise Refused(f"the launcher is made from a part of pip; install pip for {sys.executable}")


def launcher_bytes(user: str) -> bytes:
    if sys.platform == "win32":
        import zipfile

        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(zipfile.ZipInfo("__main__.py"), WINDOWS_LAUNCHER.format(user=user))
        # The interpreter behind a virtual environment stays where it is when that moves.
        python = getattr(sys, "_base_executable", sys.executable)
        return launcher_stub() + f'#!"{python}" -I -S\n'.encode() + packed.getvalue()
    return SHELL_LAUNCHER.format(user=user).encode()


def identity(content: bytes) -> dict[str, Any]:
    return {"length": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def exists_as(path: Path, kind: int) -> bool:
    """Whether a plain file or directory is there. Anything else in its place is refused."""
    try:
        status = path.lstat()
    except FileNotFoundError:
        return False
    is_reparse_point = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_REPARSE_POINT
    if is_reparse_point or stat.S_IFMT(status.st_mode) != kind:
        wanted = "directory" if kind == stat.S_IFDIR else "file"
        raise Refused(f"{path}: this is a link, or no plain {wanted}; move it away")
    return True


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system lets go of the lock when its holder dies."""
    with open(path, "ab") as file:
        if sys.platform == "win32":
            import msvcrt
            import time

            while True:  # The blocking kind of lock gives up after ten seconds.
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                    break
                except OSError as error:
                    if not isinstance(error, PermissionError) and error.errno:  # Wine sets none.
                        raise
                time.sleep(0.02)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def sync_directory(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some file systems cannot.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_new(path: Path, content: bytes, mode: int = 0o666) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def copy_map(source: Path, destination: Path) -> None:
    destination.mkdir()
    for entry in sorted(source.iterdir()):
        if entry.name == ".git" or entry.name.startswith(".#"):  # The second is an editor's lock.
            continue
        if entry.is_dir() and exists_as(entry, stat.S_IFDIR):
            copy_map(entry, destination / entry.name)
        elif exists_as(entry, stat.S_IFREG):
            write_new(destination / entry.name, entry.read_bytes())
    sync_directory(destination)


class Creation:
    """Each step is one rename, is skipped once done, and replaces nothing but the record."""

    def __init__(self, home: Path, user: str) -> None:
        self.home, self.user = home, user
        self.admin, self.user_home = home / "admin", home / user
        self.record_file = self.user_home / "user.json"
        self.work = self.admin / ".work"
        self.staged_file, self.staged_map = self.work / "user.file", self.work / "user.map"

    def run(self) -> None:
        self.work.mkdir(exist_ok=True)
        with locked(self.work / "users.lock"):
            self.clear_staging()
            try:
                self.create()
            finally:
                self.clear_staging()

    def clear_staging(self) -> None:
        if self.staged_map.exists():
            shutil.rmtree(self.staged_map)
        if self.staged_file.exists():
            self.staged_file.unlink()

    def put(self, path: Path, content: bytes, mode: int = 0o666) -> None:
        write_new(self.staged_file, content, mode)
        os.replace(self.staged_file, path)
        sync_directory(path.parent)

    def read_record(self) -> dict[str, Any]:
        for name in os.listdir(self.home):
            if name != self.user and name.lower() == self.user:
                raise Refused(f"{self.home / name}: wrong letter case; rename it to {self.user}")
        if not (
            exists_as(self.user_home, stat.S_IFDIR) and exists_as(self.record_file, stat.S_IFREG)
        ):
            return {}
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            record: dict[str, Any] = json.loads(self.record_file.read_bytes())
            if (
                sorted(record) == ["lifecycle", "schema", "userCli", "userId"]
                and (record["schema"], record["userId"]) == (SCHEMA, self.user)
                and record["lifecycle"] in ("creating", "active")
            ):
                return record
        step = "delete the file and repeat this call, which keeps the user's maps and data"
        raise Refused(f"{self.record_file}: this is no record of the user {self.user}; {step}")

    def write_record(self, lifecycle: str, launcher: bytes) -> None:
        record = {"schema": SCHEMA, "userId": self.user, "lifecycle": lifecycle}
        text = json.dumps({**record, "userCli": identity(launcher)}, indent=2) + "\n"
        self.put(self.record_file, text.encode())

    def recorded_launcher(self, record: dict[str, Any]) -> bytes | None:
        for path in (self.home / (self.user + suffix) for suffix in SUFFIXES):
            content = path.read_bytes() if exists_as(path, stat.S_IFREG) else None
            if content is not None and identity(content) == record.get("userCli"):
                return content
        return None

    def create(self) -> None:
        record = self.read_record()
        is_active, recorded = record.get("lifecycle") == "active", self.recorded_launcher(record)
        if is_active and recorded is not None:
            return
        launcher = launcher_bytes(self.user) if recorded is None else recorded
        launcher_file = self.home / (self.user + SUFFIXES[0])
        if recorded is None and launcher_file.exists() and launcher_file.read_bytes() != launcher:
            step = "move it away and repeat this call"
            raise Refused(f"{launcher_file}: this is not the launcher of {self.user}; {step}")
        if not is_active:  # An active user has only lost the launcher.
            self.furnish(launcher)
        if recorded is None:
            self.put(launcher_file, launcher, 0o777)
        self.write_record("active", launcher)

    def furnish(self, launcher: bytes) -> None:
        """A map that is there already, as in a fresh clone, is the user's own and stays."""
        core, host = self.user_home / "map" / "core", self.user_home / "host"
        has_map = exists_as(core.parent, stat.S_IFDIR) and exists_as(core, stat.S_IFDIR)
        if not has_map:
            copy_map(self.admin / "map" / "core", self.staged_map)
        pointers = {
            pointer.name: pointer.read_bytes()
            for pointer in (self.admin / "host").glob("current.*")
            if exists_as(pointer, stat.S_IFREG)
        }
        self.user_home.mkdir(exist_ok=True)
        self.write_record("creating", launcher)
        if not has_map:
            core.parent.mkdir(exist_ok=True)
            os.rename(self.staged_map, core)
            sync_directory(core.parent)
        for name, content in pointers.items():
            host.mkdir(exist_ok=True)
            if not os.path.lexists(host / name):
                self.put(host / name, content)


def create_user(user: str) -> None:
    if not os.environ.get("SWAW_HARNESS_USER_HOME"):
        raise Refused("this module needs a DataHome; call it as `swaw core/admin/user/create`")
    caller = Path(os.environ["SWAW_HARNESS_USER_HOME"])
    if caller.name != "admin":
        raise Refused(f"only admin may create users, not {caller.name}; call without --user")
    if user == "admin":
        raise Refused("admin is the built-in user; choose another id")
    if not re.fullmatch(USER_ID, user):
        raise Refused(
            f"{user[:40]!a} is no user id; use 1 to 16 of a-z, 0-9 and single hyphens, with a "
            "letter first and no hyphen last, and no Windows device name such as con or com1"
        )
    Creation(caller.parent, user).run()


def main(arguments: list[str]) -> int:
    if arguments in (["--help"], ["user", "create", "--help"], ["user", "create", "-h"]):
        sys.stdout.write(USAGE)
        return 0
    if len(arguments) != 3 or arguments[:2] != ["user", "create"]:
        sys.stderr.write(USAGE)
        return 2
    try:
        create_user(arguments[2])
    except Refused as refusal:
        sys.stderr.write(f"[ERROR] {refusal}\n")
        return 1
    except OSError as error:
        step = "check the path, its permissions and the free space, and repeat this call"
        sys.stderr.write(f"[ERROR] {error}; {step}\n")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
