"""A bundle: the one executable of a release that holds several files, or has dependencies.

It is a Python zip application. Its second line is this index, which can be read without `zipfile`.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import relative_path_fault

BUNDLE_SCHEMA = "swaw.async.bundle/v1"
FIRST_LINE = b"#!/usr/bin/env python3\n"
BUNDLE_START = FIRST_LINE + b'# {"schema": "swaw.async.bundle/'


class FileFacts(NamedTuple):
    sha256: str
    is_executable: bool


Files = Mapping[str, FileFacts]


def digest_of(files: Files) -> str:
    return hashlib.sha256(json.dumps(sorted(files.items())).encode()).hexdigest()[:32]


class Entry(NamedTuple):
    """How one file of a bundle is started."""

    is_python: bool
    # The directories to import from. The first comes before Python's own, and the others after.
    import_path: list[str]
    # The name to run it by, if it is part of a package.
    module: str | None
    # A table as in a PEP 723 header, if it has an environment of its own.
    environment: dict[str, Any] | None


class Bundle(NamedTuple):
    """With `has_choice`, the first argument names one of the entries. Otherwise there is one."""

    directory: str
    files: Files
    entries: Mapping[str, Entry]
    has_choice: bool
    packages: list[str]

    @property
    def unpacked_files(self) -> Files:
        """The files by their paths in the archive, and so in an unpacked copy."""
        return {f"{self.directory}/{path}": facts for path, facts in self.files.items()}

    @property
    def digest(self) -> str:
        """The same for all bundles that unpack to the same files."""
        return digest_of(self.unpacked_files)

    def head(self) -> bytes:
        """The lines before the zip archive."""
        entries = {path: entry._asdict() for path, entry in self.entries.items()}
        index = {"schema": BUNDLE_SCHEMA, **self._asdict(), "entries": entries}
        return FIRST_LINE + b"# " + json.dumps(index).encode() + b"\n"


def parse_bundle(line: bytes) -> Bundle:
    """The index from an executable's second line."""
    try:
        index = json.loads(line.removeprefix(b"# "))
        if index.pop("schema") != BUNDLE_SCHEMA:
            raise refuse("invalid-module", "a newer swaw has made this release; upgrade swaw")
        index["files"] = {path: FileFacts(*facts) for path, facts in index["files"].items()}
        index["entries"] = {path: Entry(**entry) for path, entry in index["entries"].items()}
        bundle = Bundle(**index)
        stays_inside = not any(map(relative_path_fault, [bundle.directory, *bundle.files]))
        if stays_inside and bundle.entries and bundle.entries.keys() <= bundle.files.keys():
            return bundle
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise refuse("invalid-module", "the release's list of files is not valid; publish it again")
