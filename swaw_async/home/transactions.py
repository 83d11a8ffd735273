"""Several renames as one change: undone if one fails, finished later if the process dies."""

import contextlib
import json
import os
from collections.abc import Iterable

from swaw_async.home.layout import Layout
from swaw_async.protocol.errors import refuse
from swaw_async.protocol.names import relative_path_fault
from swaw_async.system.files import remove_tree, sync_directory, under, write_atomically

MOVES_SCHEMA = "swaw.async.moves/v1"
Move = tuple[str, str]


def _pending_directory(layout: Layout) -> str:
    return os.path.join(layout.scratch, "moves")


def move_together(layout: Layout, staged: str, moves: Iterable[Move]) -> None:
    """Makes all the moves or none. Each move goes into or out of the directory `staged`.

    This takes `staged` over. Renaming it, with the list of moves inside, commits the change.
    """
    pending = _pending_directory(layout)

    def portable(path: str) -> str:
        if path.startswith(staged + os.sep):
            path = pending + path.removeprefix(staged)
        return os.path.relpath(path, layout.root).replace(os.sep, "/")

    document = {"schema": MOVES_SCHEMA, "moves": [list(map(portable, move)) for move in moves]}
    write_atomically(os.path.join(staged, "moves.json"), json.dumps(document).encode())
    with layout.lock("moves"):
        _finish_pending(layout)
        os.rename(staged, pending)
        sync_directory(layout.scratch)
        done: list[Move] = []
        made: list[str] = []
        try:
            for source, destination in _read_moves(layout):
                _move(source, destination, made)
                done.append((source, destination))
        except OSError:
            for source, destination in reversed(done):
                os.rename(destination, source)
            for directory in reversed(made):
                with contextlib.suppress(OSError):
                    os.rmdir(directory)
            _discard_pending(layout)
            raise
        _discard_pending(layout)


def finish_moves(layout: Layout) -> None:
    """Completes the change of a process that was killed. Otherwise this costs one stat."""
    if os.path.isdir(_pending_directory(layout)):
        with layout.lock("moves"):
            _finish_pending(layout)


def _finish_pending(layout: Layout) -> None:
    if os.path.exists(os.path.join(_pending_directory(layout), "moves.json")):
        for source, destination in _read_moves(layout):
            if os.path.lexists(source) and not os.path.lexists(destination):
                _move(source, destination, [])
    _discard_pending(layout)


def _read_moves(layout: Layout) -> list[Move]:
    path = os.path.join(_pending_directory(layout), "moves.json")
    with open(path, "rb") as file, contextlib.suppress(ValueError, KeyError, TypeError):
        document = json.load(file)
        moves = document["moves"]
        escapes = any(relative_path_fault(end) for move in moves for end in move)
        if document["schema"] == MOVES_SCHEMA and not escapes:
            return [(under(layout.root, old), under(layout.root, new)) for old, new in moves]
    message = "an interrupted unpack or expand cannot be finished; remove this file, and repeat it"
    raise refuse("invalid-document", message, file=path)


def _move(source: str, destination: str, made: list[str]) -> None:
    """Renames. The directories that it has to create join `made`."""
    missing = []
    parent = os.path.dirname(destination)
    while not os.path.isdir(parent):
        missing.append(parent)
        parent = os.path.dirname(parent)
    for directory in reversed(missing):
        os.mkdir(directory)
        made.append(directory)
    os.rename(source, destination)


def _discard_pending(layout: Layout) -> None:
    remove_tree(os.path.join(_pending_directory(layout), "moves.json"))
    remove_tree(_pending_directory(layout))
