"""What a Run would leave behind if it were killed with its guardian, and clearing that away.

Each live Run has a file of notes. After a first line, they are those of `processes.notes`, and
`x PATH` for a half-made copy outside the Run's directory.
"""

import contextlib
import os
import sys

from swaw_async.home.layout import Layout
from swaw_async.home.runs.journal import is_live
from swaw_async.system.files import O_BINARY, is_scratch_name, names_in, remove_tree, write_all

_SCHEMA = b"swaw.async.leftovers/v1"
_SCRATCH = b"x "
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_APPEND | O_BINARY


def _directory(layout: Layout) -> str:
    return os.path.join(layout.scratch, "leftovers")


def _system() -> list[bytes]:
    if sys.platform == "win32":
        parts = ("-", "-")
    else:
        from swaw_async.system.processes.table import boot_and_namespace

        parts = boot_and_namespace()
    return [part.encode() for part in parts]


class LeftoverNotes:
    """The notes of one Run, which must hold its journal's lock until they are closed.

    They are only a last resort, so a Run goes on without those that cannot be written.
    """

    def __init__(self, layout: Layout, run_id: str) -> None:
        self._root = layout.root
        self._path = os.path.join(_directory(layout), f"{run_id}.{layout.user}")
        self._descriptor: int | None = None

    def open(self) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            self._descriptor = os.open(self._path, _CREATE, 0o666)
        self.add(b" ".join([_SCHEMA, *_system()]) + b"\n")

    def add(self, note: bytes) -> None:
        if self._descriptor is not None:
            try:  # noqa: SIM105 - this is done twice for each node, and `suppress` is slower.
                write_all(self._descriptor, note)
            except OSError:
                pass

    def add_scratch(self, path: str) -> None:
        relative = os.fsencode(os.path.relpath(path, self._root))
        self.add(_SCRATCH + relative.hex().encode() + b"\n")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            with contextlib.suppress(OSError):
                os.unlink(self._path)


def clear_leftovers(layout: Layout) -> dict[str, list[int]]:
    """Ends the modules of all dead Runs, and removes their half-made copies. It blocks.

    It returns, by RunId, the processes that may be such modules and still live.
    """
    survivors = {}
    for name in names_in(_directory(layout)):
        run_id, _, user = name.partition(".")
        run_directory = Layout(layout.root, user).path("runs", run_id)
        # Another command may be clearing the same, and notes may be damaged by a power cut.
        with contextlib.suppress(OSError):
            if not is_live(run_directory) and (pids := _clear(layout, name, run_directory)):
                survivors[run_id] = pids
    return survivors


def _clear(layout: Layout, name: str, run_directory: str) -> list[int]:
    path = os.path.join(_directory(layout), name)
    with open(path, "rb") as file:
        *lines, _ = file.read().split(b"\n")
    schema, *system = lines[0].split(b" ") if lines else [b""]
    notes = lines[1:] if schema == _SCHEMA else []
    boot, namespace = _system()
    survivors: list[int] = []
    if sys.platform != "win32" and system == [boot, namespace]:
        from swaw_async.system.processes.survivors import end_survivors

        survivors = end_survivors(notes)
    for note in notes:
        if note.startswith(_SCRATCH):
            _remove_scratch(layout, note.removeprefix(_SCRATCH))
    # From another PID namespace the modules cannot be seen, so they are left to a later command.
    is_unseen = system[:1] == [boot] and system[1:] != [namespace] and os.path.isdir(run_directory)
    if not (survivors or is_unseen):
        os.unlink(path)
    return survivors


def _remove_scratch(layout: Layout, encoded: bytes) -> None:
    with contextlib.suppress(ValueError, OSError):
        path = os.path.join(layout.root, os.fsdecode(bytes.fromhex(encoded.decode())))
        if is_scratch_name(os.path.basename(path)):
            remove_tree(path)
