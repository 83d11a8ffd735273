"""Reads a bundle's index, and tells of a file on disk what the index tells of its own."""

import functools
import hashlib
import os
import time

from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.programs.bundle import BUNDLE_START, Bundle, FileFacts, parse_bundle
from swaw_async.system.stamps import Stamp, is_trustworthy, stamp_of


def is_bundle(executable: str) -> bool:
    with open(executable, "rb") as file:
        return file.read(len(BUNDLE_START)) == BUNDLE_START


def read_bundle(executable: str) -> Bundle:
    with open(executable, "rb") as file:
        file.readline()
        try:
            return parse_bundle(file.readline())
        except Refusal as refusal:
            raise refusal.at(executable) from None


def facts_of(path: str) -> FileFacts:
    """A host hashes a file only when its stamp has changed."""
    status = os.stat(path)
    if is_trustworthy(stamp := stamp_of(status), time.time_ns()):
        return _remembered_facts(path, stamp)
    return _read_facts(path)


@functools.lru_cache(maxsize=65_536)
def _remembered_facts(path: str, _: Stamp) -> FileFacts:
    return _read_facts(path)


def _read_facts(path: str) -> FileFacts:
    with open(path, "rb") as file:
        # A script often loses its run bit on the way, as in a zip archive or on Windows.
        is_executable = file.read(2) == b"#!" or bool(os.fstat(file.fileno()).st_mode & 0o100)
        file.seek(0)
        return FileFacts(hashlib.file_digest(file, "sha256").hexdigest(), is_executable)
