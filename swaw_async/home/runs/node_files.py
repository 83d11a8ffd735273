"""The files in a Run's working directories. No path or link leads to anything else."""

import os
import stat
from typing import Literal, NamedTuple

from swaw_async.protocol.errors import quoted, refuse
from swaw_async.protocol.names import CORE
from swaw_async.system.files import is_spelt_inside


class FileEntry(NamedTuple):
    """`outside` is a link out of the Run, and `other` is, say, a pipe or a loop of links."""

    kind: Literal["file", "directory", "missing", "outside", "other"]
    size: int = 0
    real_path: str | None = None


def entry_at(run_directory: str, relative: str) -> FileEntry:
    """What a path such as `core/build/out.txt` leads to."""
    # The rest of the Run is left out, as a structured log may lie there before it is masked.
    nodes = os.path.join(os.path.realpath(run_directory), CORE)
    # On Windows, a path with a drive or a share would be looked up before it could be refused.
    if "\0" in relative or relative.partition("/")[0] != CORE:
        return FileEntry("outside")
    path = os.path.realpath(os.path.join(run_directory, relative))
    if not is_spelt_inside(nodes, path):
        return FileEntry("outside")
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return FileEntry("missing")
    except OSError:
        return FileEntry("other")
    if stat.S_ISDIR(status.st_mode):
        return FileEntry("directory", real_path=path)
    is_file = stat.S_ISREG(status.st_mode)
    return FileEntry("file", status.st_size, path) if is_file else FileEntry("other")


def real_path_of(run_directory: str, relative: str) -> str:
    """The file or directory that a path leads to, or a refusal."""
    entry = entry_at(run_directory, relative)
    if entry.real_path is not None:
        return entry.real_path
    if entry.kind == "outside":
        message = f"{quoted(relative)} leads out of the Run's nodes; open it where it lies"
        raise refuse("invalid-path", message)
    message = f"the Run has no file {quoted(relative)}; choose one in its node's panel"
    raise refuse("missing-resource", message)
