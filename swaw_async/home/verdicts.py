"""Keeps on disk which documents the validator has accepted, so that a later call can skip it.

The file holds only digests. Every value still comes from the document's own bytes.
"""

import contextlib
import hashlib
import os

from swaw_async.home.layout import Layout
from swaw_async.home.reading import read_bounded
from swaw_async.protocol import unvalidated
from swaw_async.protocol.errors import Refusal
from swaw_async.system.files import write_atomically

_FILE = "valid-documents-v1"
_MOST_DIGESTS = 2048
_LINE_BYTES = 65


def _rules() -> bytes:
    """Stands for the code that validates, so that no verdict outlives an upgrade."""
    with os.scandir(os.path.dirname(unvalidated.__file__)) as entries:
        files = {entry.name: entry.stat() for entry in entries if entry.name.endswith(".py")}
    stamps = sorted((name, one.st_size, one.st_mtime_ns) for name, one in files.items())
    return repr(stamps).encode()


class Verdicts:
    """One call's view of the file. If that cannot be read or written, only time is lost."""

    def __init__(self, layout: Layout) -> None:
        self._path = layout.path("cache", _FILE)
        self._rules = _rules()
        self._has_new = False
        # The oldest comes first.
        self._digests: dict[bytes, None] = {}
        with contextlib.suppress(OSError, Refusal):
            stored = read_bounded(self._path, _MOST_DIGESTS * _LINE_BYTES)
            self._digests = dict.fromkeys(line for line in stored.split() if len(line) == 64)

    def _digest(self, kind: str, raw: bytes) -> bytes:
        return hashlib.sha256(b"\0".join((self._rules, kind.encode(), raw))).hexdigest().encode()

    def accepts(self, kind: str, raw: bytes) -> bool:
        return self._digest(kind, raw) in self._digests

    def add(self, kind: str, raw: bytes) -> None:
        self._digests[self._digest(kind, raw)] = None
        self._has_new = True

    def save(self) -> None:
        if not self._has_new:
            return
        lines = b"".join(digest + b"\n" for digest in list(self._digests)[-_MOST_DIGESTS:])
        with contextlib.suppress(OSError):
            with contextlib.suppress(FileExistsError):
                os.mkdir(os.path.dirname(self._path))  # A removed DataHome must not be made again.
            write_atomically(self._path, lines, sync=False)
