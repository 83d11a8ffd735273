"""Makes the executable of a program's release."""

import hashlib
import io
import os
import posixpath
from collections.abc import Collection
from pathlib import Path

from swaw_async.home.modules.builtins import PROGRAMS
from swaw_async.home.modules.sources.program import MAIN, Program, read_script
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.programs.bundle import Bundle, Entry
from swaw_async.protocol.programs.dependencies import environment_of
from swaw_async.protocol.programs.python_source import imports_of, is_python

_OWN_MAIN = os.path.join(PROGRAMS, "bundle_main.py")


def open_program(program: Program) -> io.BytesIO | io.BufferedReader:
    """The bytes that publishing stores. They depend on no time and no owner of a file."""
    import zipfile

    if not program.needs_a_bundle():
        return open(program.path, "rb")
    bundle = describe_bundle(program)
    members = {MAIN: Path(_OWN_MAIN).read_bytes().replace(b"\r\n", b"\n")}
    for relative, path in sorted(program.files.items()):
        content = members[f"{bundle.directory}/{relative}"] = Path(path).read_bytes()
        if hashlib.sha256(content).hexdigest() != bundle.files[relative].sha256:
            raise refuse("invalid-module", "it changed while it was packed; try again", file=path)
    packed = io.BytesIO()
    packed.write(bundle.head())
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3
            archive.writestr(member, content)
    packed.seek(0)
    return packed


def describe_bundle(program: Program) -> Bundle:
    """The index of its bundle. Whatever keeps a program from being published is refused here."""
    for relative, path in program.files.items():
        if relative != relative.encode(errors="replace").decode() or "\\" in relative:
            message = "its name has a backslash, or is not valid Unicode; rename it"
            raise refuse("invalid-module", message, file=path)
    entries = {relative: _entry(program, relative) for relative in program.started_files}
    files = dict(sorted(program.facts().items()))
    packages = list(program.packages)
    return Bundle(program.directory_name, files, entries, program.has_choice, packages)


def _entry(program: Program, relative: str) -> Entry:
    path = program.files[relative]
    source = read_script(path)
    if not is_python(relative, source):
        return Entry(False, [], None, environment_of(b"", program.packages))
    try:
        environment = environment_of(source, program.packages)
    except Refusal as refusal:
        raise refusal.at(path) from None
    files = {f"{program.directory_name}/{one}" for one in program.files}
    parts = f"{program.directory_name}/{relative}".split("/")
    directories = _import_path(parts, files)
    depth = max((one.level for one in imports_of(source)), default=0)
    if depth or parts[-1] == MAIN:
        depth = min(max(depth, _package_depth(parts, files)), len(parts) - 1)
    if not depth:
        return Entry(True, directories, None, environment)
    module = ".".join(parts[-1 - depth :]).removesuffix(".py")
    first = "/".join(parts[: -1 - depth])
    return Entry(True, list(dict.fromkeys([first, *directories])), module, environment)


def _package_depth(parts: list[str], files: Collection[str]) -> int:
    """How many of the directories right above a file are packages."""
    depth = 0
    while depth < len(parts) - 1 and "/".join([*parts[: -1 - depth], "__init__.py"]) in files:
        depth += 1
    return depth


def _import_path(parts: list[str], files: Collection[str]) -> list[str]:
    """A file's directory, and those above it up to the program's top.

    What lies above the top counts only for a package. Otherwise a directory `docx` would pass for
    the package of that name when it is not installed.
    """
    top = posixpath.commonpath([posixpath.dirname(one) for one in files]).split("/")
    least = len(top) - _package_depth([*top, MAIN], files)
    return ["/".join(parts[:depth]) for depth in range(len(parts) - 1, least - 1, -1)]
