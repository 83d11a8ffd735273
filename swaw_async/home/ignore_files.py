"""The DataHome's own `.gitignore`, which lets only skill maps and module sources into git."""

import contextlib
import os
import stat

from swaw_async.protocol.names import IGNORE_FILE
from swaw_async.system.files import write_atomically

# What earlier releases wrote. A project's rule such as `build/` still applied beneath map/.
_OUTDATED = b"""# Only skill maps and module sources belong in git.
/*
!/.gitignore
!/*/
/*/*
!/*/map/
!/*/author/
"""
# A node's or a module's name begins with a letter or a digit, unlike `__pycache__` or `.venv`.
_RULES = b"""!/*/
/*/*
!/*/map/
!/*/author/
# Nodes and modules stay in git even if a rule of the project, such as build/, matches their names.
!/*/map/**/[a-z0-9]*/
!/*/map/**/skill.toml
!/*/map/**/flow.toml
!/*/map/**/help*.md
!/*/map/**/.batch.json
!/*/author/[a-z0-9]*/
!/*/author/*/[a-z0-9]*/
!/*/author/*/*/[a-z0-9]*/
"""
_COMMITTED = b"# Only skill maps and module sources belong in git.\n/*\n!/.gitignore\n" + _RULES
_SELF_IGNORING = (
    b"# Made for swaw.toml. Only skill maps and module sources belong in git, and not this file.\n"
    b"/*\n" + _RULES
)


def ignore_file_of(root: str) -> str:
    return os.path.join(root, IGNORE_FILE)


def write_ignore_file(root: str, *, ignores_itself: bool) -> None:
    write_atomically(ignore_file_of(root), _SELF_IGNORING if ignores_itself else _COMMITTED)


def is_self_ignoring(root: str) -> bool:
    """Whether the file is, unedited, the one that the first use of a `swaw.toml` writes."""
    return _read(root).replace(b"\r\n", b"\n") == _SELF_IGNORING


def is_outdated(root: str) -> bool:
    """Whether the file is, unedited, the one that earlier releases wrote."""
    return _read(root).replace(b"\r\n", b"\n") == _OUTDATED


def upgrade_ignore_file(root: str) -> str | None:
    """Brings an outdated file up to date, and gives a note for the user if it did."""
    if not is_outdated(root):
        return None
    line_end = b"\r\n" if b"\r\n" in _read(root) else b"\n"
    path = os.path.realpath(ignore_file_of(root))
    mode = os.stat(path).st_mode
    write_atomically(path, _COMMITTED.replace(b"\n", line_end))
    with contextlib.suppress(OSError):  # Some file systems have no modes.
        os.chmod(path, stat.S_IMODE(mode))
    effect = "so that the project's rules, such as build/, keep no node out of git"
    step = "to keep a node out on purpose, add its rule at the end of this file"
    return f"Updated {ignore_file_of(root)}, {effect}; {step}"


def _read(root: str) -> bytes:
    """The file's content, or nothing if it cannot be read."""
    path = ignore_file_of(root)
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return file.read()
    return b""
