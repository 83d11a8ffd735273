"""One page of a log, however large the log is."""

from typing import Any

from swaw_async.api.run_files import StoredLog
from swaw_async.web.logs.screen import Mark, Screen
from swaw_async.web.logs.search import matches_in

PAGE_BYTES = 64 * 1024
_LONGEST_LINE = 4096


def read_page(
    log: StoredLog, start: int | None, end: int | None, find: str = "", at: int | None = None
) -> dict[str, Any]:
    """The page from `start`, up to `end`, or around the match `at`; else the last.

    Pages meet exactly, and never inside a character. Each match of `find` is marked.
    """
    if start is None and end is None and at is not None:
        start = _boundary(log, at - PAGE_BYTES // 2) if at > PAGE_BYTES // 2 else 0
    if start is None:
        end = log.size if end is None else min(end, log.size)
        start = _boundary(log, end - PAGE_BYTES) if end > PAGE_BYTES else 0
    else:
        start = min(start, log.size)
        end = _boundary(log, start + PAGE_BYTES) if start + PAGE_BYTES < log.size else log.size
    blocks = _drawn(log, start, end, find, at).blocks()
    text = "".join(text for block in blocks for text, _ in block["parts"])
    return {"text": text, "blocks": blocks, "start": start, "end": end, "size": log.size}


def _boundary(log: StoredLog, offset: int) -> int:
    """Where the next line or redrawing begins if that is near, else the next character."""
    ahead = log.read(offset, offset + _LONGEST_LINE)
    for ending in (b"\n", b"\r"):
        if ending in ahead:
            return offset + ahead.index(ending) + 1
    return offset + next((at for at, byte in enumerate(ahead[:4]) if byte & 0xC0 != 0x80), 0)


def _drawn(log: StoredLog, start: int, end: int, find: str, at: int | None) -> Screen:
    screen = Screen()

    def write(data: bytes, is_stderr: bool, mark: Mark = None) -> None:
        screen.write(data.decode(errors="backslashreplace"), is_stderr=is_stderr, mark=mark)

    for is_stderr, data in log.pieces(start, end):
        done = 0
        for first, last in matches_in(data, find):
            write(data[done:first], is_stderr)
            write(data[first:last], is_stderr, "current" if start + first == at else "match")
            done = last
        write(data[done:], is_stderr)
        start += len(data)
    return screen
