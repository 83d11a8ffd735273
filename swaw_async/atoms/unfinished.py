"""The record of the atoms that a compile is changing. It outlives a compile that is killed."""

import contextlib
import os
from collections.abc import Collection, Sequence

from swaw_async.atoms.corpus import read_text, reading
from swaw_async.atoms.ids import id_fault
from swaw_async.protocol.errors import Problem
from swaw_async.protocol.wording import some_of
from swaw_async.system.files import remove_tree, under, write_atomically

LOCK = ".swaw-compile.lock"
RECORD = ".swaw-compile.unfinished"
_SCHEMA = "swaw.async.unfinished-compile/v1"
_MAX_BYTES = 256 * 1024 * 1024
_WAIT_SECONDS = 10


def read_unfinished(root: str) -> list[str]:
    with reading(path := under(root, RECORD)), contextlib.suppress(FileNotFoundError):
        return [line for line in read_text(path, _MAX_BYTES).split() if not id_fault(line)]
    return []


def record_unfinished(root: str, ids: Collection[str]) -> None:
    if ids:
        write_atomically(under(root, RECORD), "\n".join((_SCHEMA, *ids, "")).encode())
    else:
        remove_tree(under(root, RECORD))


def left_unfinished(root: str) -> list[str]:
    """The atoms that a killed compile left in doubt. One that still runs is waited for."""
    if not os.path.lexists(under(root, RECORD)):
        return []
    import filelock

    with contextlib.ExitStack() as held:
        if not os.path.islink(lock := under(root, LOCK)):
            with contextlib.suppress(OSError):  # The wait is over, or the corpus is read-only.
                held.enter_context(filelock.FileLock(lock, timeout=_WAIT_SECONDS))
        return read_unfinished(root)


def unfinished_problem(root: str, ids: Sequence[str]) -> Problem:
    cause = f"a compile did not finish, so {some_of(ids)} may be stale or absent"
    step = "compile the same sources again, or delete this file if they are gone"
    return Problem("unfinished-compile", f"{cause}; {step}", tuple(ids[:5]), under(root, RECORD))
