"""One page of a log, however large the log is."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from swaw_async.api.run_files import StoredLog
from swaw_async.web.logs.screen import Mark, Screen
from swaw_async.web.logs.search import matches_in

PAGE_BYTES = 64 * 1024
_LONGEST_LINE = 4096
# A page that is mostly redrawn takes more bytes until it shows this much, within two limits.
_ENOUGH_CHARACTERS = PAGE_BYTES // 4
_MOST_READ = 32 * 2**20
_MOST_DRAWN = 2**19
# Drawing is slow, and of a line that is redrawn very often only the end shows.
_REDRAWINGS_KEPT = 16


class _Drawn(NamedTuple):
    """`cost` counts the bytes that had to be drawn."""

    blocks: list[dict[str, Any]]
    text: str
    cost: int


def read_page(
    log: StoredLog, start: int | None, end: int | None, find: str = "", at: int | None = None
) -> dict[str, Any]:
    """The page from `start`, up to `end`, or around the match `at`; else the last.

    Pages meet exactly, and never inside a character. Each match of `find` is marked.
    """
    if start is None and end is None and at is not None:
        start = _boundary(log, at - PAGE_BYTES // 2)
    is_forward = start is not None
    edge = start if start is not None else end
    first = last = log.size if edge is None else min(edge, log.size)
    parts: list[_Drawn] = []
    while not parts or ((last < log.size if is_forward else first > 0) and _is_short(parts)):
        if is_forward:
            span = last, _boundary(log, last + PAGE_BYTES)
            last = span[1]
        else:
            span = _boundary(log, first - PAGE_BYTES), first
            first = span[0]
        parts.append(_drawn(log, *span, find, at))
    blocks, text, _ = parts[0] if len(parts) == 1 else _drawn(log, first, last, find, at)
    return {"text": text, "blocks": blocks, "start": first, "end": last, "size": log.size}


def _is_short(parts: list[_Drawn]) -> bool:
    return (
        sum(len(part.text) for part in parts) < _ENOUGH_CHARACTERS
        and sum(part.cost for part in parts) < _MOST_DRAWN
        and len(parts) * PAGE_BYTES < _MOST_READ
    )


def _boundary(log: StoredLog, offset: int) -> int:
    """Where the next line or redrawing begins if that is near, else the next character."""
    if not 0 < offset < log.size:
        return max(0, min(offset, log.size))
    ahead = log.read(offset, offset + _LONGEST_LINE)
    for ending in (b"\n", b"\r"):
        if ending in ahead:
            return offset + ahead.index(ending) + 1
    return offset + next((at for at, byte in enumerate(ahead[:4]) if byte & 0xC0 != 0x80), 0)


def _without_early_redrawings(offset: int, data: bytes) -> Iterator[tuple[int, bytes]]:
    """The parts of the data that can still show, each with its offset."""
    if data.count(b"\r") - data.count(b"\r\n") <= _REDRAWINGS_KEPT:
        yield offset, data
        return
    end = 0
    while (start := end) < len(data):
        end = data.find(b"\n", start) + 1 or len(data)
        earlier, *kept = data[start:end].rsplit(b"\r", _REDRAWINGS_KEPT)
        start += len(earlier) if len(kept) == _REDRAWINGS_KEPT else 0
        yield offset + start, data[start:end]


def _drawn(log: StoredLog, start: int, end: int, find: str, at: int | None) -> _Drawn:
    screen, cost, drawn_to = Screen(), 0, start

    def write(data: bytes, is_stderr: bool, mark: Mark = None) -> None:
        screen.write(data.decode(errors="backslashreplace"), is_stderr=is_stderr, mark=mark)

    for is_stderr, whole in log.pieces(start, end):
        for offset, data in _without_early_redrawings(start, whole):
            if at is not None and drawn_to <= at < offset:
                write(b"", is_stderr)
                screen.note_current_match()
            done, drawn_to = 0, offset + len(data)
            for first, last in matches_in(data, find):
                write(data[done:first], is_stderr)
                write(data[first:last], is_stderr, "current" if offset + first == at else "match")
                if offset + first == at:
                    screen.note_current_match()
                done = last
            write(data[done:], is_stderr)
            cost += len(data)
        start += len(whole)
    blocks = screen.blocks()
    return _Drawn(blocks, "".join(text for one in blocks for text, _ in one["parts"]), cost)
