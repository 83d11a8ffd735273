"""Remembers the copies of bundles that were found sound, for as long as their stamps hold."""

import os
import time
from collections.abc import Mapping
from typing import NamedTuple

import anyio.to_thread

from swaw_async.home.modules.bundle_files import read_bundle
from swaw_async.protocol.programs.bundle import Bundle
from swaw_async.supervisor.executors.bundles.unpacking import changes_in, paths_of, unpack
from swaw_async.system.stamps import Stamp, is_trustworthy, stamp_of

# Asking for so many stamps costs less than a thread.
_MOST_STAMPS = 500
_MOST_COPIES = 256


class CheckedCopy(NamedTuple):
    """It has no `stamps` if they are too many, or too new to be trusted."""

    bundle: Bundle
    root: str
    stamps: Mapping[str, Stamp]

    def looks_unchanged(self) -> bool:
        try:
            same = (stamp_of(os.lstat(path)) == stamp for path, stamp in self.stamps.items())
            return bool(self.stamps) and all(same)
        except OSError:
            return False

    async def changes(self) -> str | None:
        """Names what has been written in it since the check."""
        if self.looks_unchanged():
            return None
        return await anyio.to_thread.run_sync(changes_in, self.root, self.bundle)


_copies: dict[tuple[str, str], CheckedCopy] = {}


async def checked_copy(runtime: str, executable: str) -> tuple[CheckedCopy, str | None]:
    """A sound copy, and the changes for which an earlier one was passed over."""
    known = _copies.get((runtime, executable))
    if known and known.looks_unchanged():
        return known, None
    copy, passed_over = await anyio.to_thread.run_sync(_check, runtime, executable)
    if len(_copies) >= _MOST_COPIES:
        _copies.clear()
    _copies[runtime, executable] = copy
    return copy, passed_over


def _check(runtime: str, executable: str) -> tuple[CheckedCopy, str | None]:
    began = time.time_ns()
    bundle = read_bundle(executable)
    root, passed_over = unpack(runtime, executable, bundle)
    paths = [executable, *paths_of(root, bundle)]
    stamps = {}
    if len(paths) <= _MOST_STAMPS:
        stamps = {path: stamp_of(os.lstat(path)) for path in paths}
    # Whatever changed after the check began may not be what was checked.
    are_trusted = all(is_trustworthy(stamp, began) for stamp in stamps.values())
    return CheckedCopy(bundle, root, stamps if are_trusted else {}), passed_over
