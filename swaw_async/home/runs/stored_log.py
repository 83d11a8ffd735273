"""Any part of an attempt's log: one of its files, or stdout and stderr as they arrived."""

import bisect
import contextlib
import io
import os
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, Literal, NamedTuple

from swaw_async.home.runs.log_order import HEADER, ORDER_SUFFIX, POINT
from swaw_async.home.runs.record import LOGS, log_stem
from swaw_async.system.files import is_spelt_inside

LogKind = Literal["both", "stdout", "stderr", "jsonl"]


class Piece(NamedTuple):
    is_stderr: bool
    data: bytes


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(max(0, end - start))


class StoredLog:
    """A log as long as it was when it was opened. Offsets count the bytes of both streams."""

    def __init__(self, stdout: BinaryIO, stderr: BinaryIO, order: BinaryIO) -> None:
        self._streams, self._order = (stdout, stderr), order
        has_points = order.read(len(HEADER)) == HEADER
        self._count = (order.seek(0, os.SEEK_END) - len(HEADER)) // POINT.size if has_points else 0
        self._lengths = stdout.seek(0, os.SEEK_END), stderr.seek(0, os.SEEK_END)
        self.size = sum(self._lengths)
        # Logs are not synced, so after a power cut the order may tell of more than is there.
        if self._count and self._point(self._count - 1) != self._stored_point(self._count - 1):
            self._count = 0

    def _stored_point(self, number: int) -> tuple[int, ...]:
        start = len(HEADER) + number * POINT.size
        return POINT.unpack(_read(self._order, start, start + POINT.size))

    def _point(self, number: int) -> tuple[int, ...]:
        """The logs' beginning comes before the stored points, and their end after."""
        if number < 0:
            return 0, 0
        if number >= self._count:
            return self._lengths
        return tuple(map(min, self._stored_point(number), self._lengths))

    def _points_up_to(self, offset: int) -> int:
        return bisect.bisect(range(self._count), offset, key=lambda one: sum(self._point(one)))

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
        numbers = range(self._points_up_to(start) - 1, self._points_up_to(end) + 1)
        for earlier, later in pairwise(map(self._point, numbers)):
            offset = sum(earlier)
            for stream, file in enumerate(self._streams):
                length = later[stream] - earlier[stream]
                first, last = max(0, start - offset), min(length, end - offset)
                if first < last:
                    data = _read(file, earlier[stream] + first, earlier[stream] + last)
                    yield Piece(is_stderr=stream == 1, data=data)
                offset += length

    def read(self, start: int, end: int) -> bytes:
        return b"".join(piece.data for piece in self.pieces(start, end))


@contextlib.contextmanager
def open_log(run_directory: str, node_id: str, attempt: int, kind: LogKind) -> Iterator[StoredLog]:
    stem = log_stem(run_directory, node_id, attempt)
    logs = os.path.join(os.path.realpath(run_directory), LOGS)

    def opened(suffix: str) -> BinaryIO:
        # A log is created at its first byte, and a module may have put a link or a pipe there.
        path = os.path.realpath(stem + suffix)
        is_a_log = os.path.isfile(path) and is_spelt_inside(logs, path)
        return files.enter_context(open(path, "rb")) if is_a_log else io.BytesIO()

    with contextlib.ExitStack() as files:
        if kind == "both":
            yield StoredLog(opened(".stdout"), opened(".stderr"), opened(ORDER_SUFFIX))
        else:
            yield StoredLog(opened(f".{kind}"), io.BytesIO(), io.BytesIO())
