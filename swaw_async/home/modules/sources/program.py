"""A program on disk, and whether a release was made of it."""

import functools
import hashlib
import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from swaw_async.home.modules.bundle_files import facts_of, is_bundle, read_bundle
from swaw_async.home.modules.releases import Release
from swaw_async.home.modules.sources.listing import list_program
from swaw_async.protocol.errors import did_you_mean, quoted, refuse
from swaw_async.protocol.programs.bundle import FIRST_LINE, Files
from swaw_async.protocol.programs.dependencies import has_header, merged
from swaw_async.protocol.programs.python_source import is_python
from swaw_async.protocol.programs.starting import implied_interpreter

MAIN = "__main__.py"
_LONGEST_SCRIPT = 16 * 2**20


def read_script(path: str) -> bytes:
    """As much of a file as a script could have. It may be a large binary."""
    with open(path, "rb") as file:
        head = file.read(4096)
        return head if b"\0" in head else head + file.read(_LONGEST_SCRIPT)


@dataclass(frozen=True)
class Program:
    """One file, a directory with `entries`, or without any a Python package."""

    path: str
    entries: tuple[str, ...] = ()
    has_choice: bool = False
    packages: tuple[str, ...] = ()
    # Someone else has made the directory, so no link may lead out of it.
    is_foreign: bool = False

    @classmethod
    def as_given(
        cls, path: str, entry: str | None, packages: Sequence[str], caller_directory: str | None
    ) -> "Program":
        """From the words of a command line."""
        if entry is not None and os.path.isfile(path):
            step = "name the directory that holds it, or leave out --entry"
            raise refuse(
                "usage", f"this is one file, and --entry is for a directory; {step}", file=path
            )
        entries = () if entry is None else (entry_within(path, entry, caller_directory),)
        return cls(path, entries, packages=merged((), packages))

    @property
    def entry(self) -> str | None:
        return self.entries[0] if self.entries else None

    @property
    def is_directory(self) -> bool:
        return os.path.isdir(self.path)

    @property
    def directory_name(self) -> str:
        """A package keeps its name, and so its absolute imports."""
        name = os.path.basename(os.path.abspath(self.path)).replace(".", "_")
        return name if self.is_directory else "script"

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """The absolute path for each relative one. What cannot be published is refused."""
        if os.path.isfile(self.path):
            return {os.path.basename(self.path): self.path}
        if not self.is_directory:
            step = "name a binary, a script or a Python package directory"
            raise refuse("invalid-module", f"there is no such file; {step}", file=self.path)
        is_package = not (self.entries or self.has_choice)
        if is_package and not os.path.isfile(os.path.join(self.path, MAIN)):
            message = f"a directory needs a {MAIN} to be run; add one, or name a file with --entry"
            raise refuse("invalid-module", message, file=self.path)
        files = list_program(self.path, is_foreign=self.is_foreign, is_limited=not is_package).files
        for entry in self.entries:
            if entry not in files:
                step = did_you_mean(entry, files, "give its path from this directory")
                message = f"the entry {quoted(entry)} is no file of the program; {step}"
                raise refuse("invalid-module", message, file=self.path)
        return files

    @property
    def started_files(self) -> tuple[str, ...]:
        if self.entries or self.has_choice:
            return self.entries
        return (MAIN,) if self.is_directory else tuple(self.files)

    def facts(self) -> Files:
        return {relative: facts_of(path) for relative, path in self.files.items()}

    def needs_a_bundle(self) -> bool:
        if self.is_directory or self.packages:
            return True
        (path,) = self.files.values()
        source = read_script(path)
        if is_python(path, source):
            return bool(has_header(source))
        return implied_interpreter(path, source) is not None

    def is_published_as(self, release: Release) -> bool:
        """Whether publishing it again would change nothing about what runs."""
        if not is_bundle(release.path):
            is_plain_code = self.is_directory and all(one.endswith(".py") for one in self.files)
            return (is_plain_code or not self.needs_a_bundle()) and self.has_the_files_of(release)
        bundle = read_bundle(release.path)
        return (
            (bundle.directory, bundle.files) == (self.directory_name, self.facts())
            and (tuple(bundle.entries), bundle.has_choice) == (self.started_files, self.has_choice)
            and tuple(bundle.packages) == self.packages
        )

    def has_the_files_of(self, release: Release) -> bool:
        """Whether a release that is no bundle holds it. Earlier versions of swaw made none."""
        if self.entries or self.packages:
            return False
        hashes = {relative: facts.sha256 for relative, facts in self.facts().items()}
        if not self.is_directory:
            return list(hashes.values()) == [release.sha256]
        if "__init__.py" not in hashes:
            return hashes == _hashes_in_zip_application(release.path)
        stored = _hashes_in_zip_application(release.path)
        stored.pop(MAIN, None)
        name = self.directory_name
        return stored == {posixpath.join(name, one): digest for one, digest in hashes.items()}


def _hashes_in_zip_application(path: str) -> dict[str, str]:
    import zipfile

    with open(path, "rb") as file:
        if file.read(len(FIRST_LINE) + 2) != FIRST_LINE + b"PK":
            return {}
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            return {name: hashlib.sha256(archive.read(name)).hexdigest() for name in names}
    except zipfile.BadZipFile:
        return {}


def entry_within(directory: str, entry: str, caller_directory: str | None = None) -> str:
    """An entry as a path from its directory. It may also be given as the caller's shell has it."""
    from_caller = os.path.join(caller_directory or directory, entry)
    if os.path.isabs(entry) or (
        os.path.isfile(from_caller) and not os.path.isfile(os.path.join(directory, entry))
    ):
        entry = os.path.relpath(from_caller, directory)
    return posixpath.normpath(entry.replace(os.sep, "/"))
