"""Shows how a mount's sync is going, and how it went."""

import anyio
from rich.filesize import decimal

from swaw_async.api.spaces import SyncProgress, SyncResult
from swaw_async.cli.console import Console
from swaw_async.protocol.errors import Problem, quoted
from swaw_async.protocol.records import STDERR
from swaw_async.protocol.wording import counted, first_few

_REDRAW_SECONDS = 0.2
_LOG_SECONDS = 2.0
_SHOWN_NAMES = 20


def _progress_line(name: str, progress: SyncProgress) -> str:
    line = f"[SYNC] {name}: {progress.phase}"
    if progress.phase == "listing":
        return f"{line}, {counted(len(progress.listing.files), 'file')} so far"
    if progress.phase == "fetching":
        line += f" {progress.files}/{progress.total_files} files, {decimal(progress.size)}"
        return line + (f" of {decimal(progress.total_size)}" if progress.total_size else "")
    return line


async def show_progress(console: Console, name: str, progress: SyncProgress) -> None:
    """Until cancelled: one line redrawn on a terminal, else a line now and then."""
    width = 0
    try:
        while True:
            await anyio.sleep(_REDRAW_SECONDS if console.terminal.stderr else _LOG_SECONDS)
            line = _progress_line(name, progress)
            if console.terminal.stderr:
                line = line[: console.terminal.columns - 1].ljust(width)
                width = len(line)
                console.write(STDERR, b"\r" + line.encode())
            else:
                console.err(line)
    finally:
        if width:
            console.write(STDERR, b"\r" + b" " * width + b"\r")


def sync_warnings(name: str, synced: SyncResult) -> list[Problem]:
    restored = "had been written to in the copy, which now matches the remote again"
    groups = {
        "skipped-name": {path: f"is left out, as {why}" for path, why in synced.skipped.items()},
        "damaged-mount": dict.fromkeys(synced.restored, restored),
    }
    warnings = []
    for code, group in groups.items():
        texts = [f"{quoted(path)} {what}" for path, what in sorted(group.items())]
        lines = first_few(texts, _SHOWN_NAMES)
        warnings += [Problem(code, f"{name}: {line}", severity="warning") for line in lines]
    return warnings


def sync_summary(name: str, synced: SyncResult) -> str:
    groups = {"added": synced.added, "changed": synced.changed, "removed": synced.removed}
    changes = ", ".join(f"{len(paths)} {what}" for what, paths in groups.items() if paths)
    fetched = f"fetched {counted(synced.fetched_files, 'file')}, {decimal(synced.fetched_bytes)}"
    files = counted(synced.files, "file")
    return f"{name} is at {synced.revision} with {files}: {changes or 'no change'}; {fetched}"
