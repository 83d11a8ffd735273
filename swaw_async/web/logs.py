"""One page of a log, however large the file is."""

import os
from typing import Any, BinaryIO

from swaw_async.protocol.errors import printable
from swaw_async.protocol.escape_sequences import without_sequences

PAGE_BYTES = 64 * 1024
_LONGEST_LINE = 4096


def read_page(path: str, start: int | None, end: int | None) -> dict[str, Any]:
    """The page from `start`, or up to `end`. Pages meet exactly, and never inside a character."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if start is None:
                end = size if end is None else min(end, size)
                start = _boundary(file, end - PAGE_BYTES) if end > PAGE_BYTES else 0
            else:
                start = min(start, size)
                end = _boundary(file, start + PAGE_BYTES) if start + PAGE_BYTES < size else size
            file.seek(start)
            raw = file.read(max(0, end - start))
    except FileNotFoundError:  # A log is created at its first byte.
        raw, start, size = b"", 0, 0
    text = without_sequences(raw.decode(errors="backslashreplace"))
    shown = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
    return {"text": shown, "start": start, "end": start + len(raw), "size": size}


def _boundary(file: BinaryIO, offset: int) -> int:
    """Where the next line begins if that is near, else where the next character does."""
    file.seek(offset)
    ahead = file.read(_LONGEST_LINE)
    if b"\n" in ahead:
        return offset + ahead.index(b"\n") + 1
    return offset + next((at for at, byte in enumerate(ahead[:4]) if byte & 0xC0 != 0x80), 0)
