"""A file or a directory as a stream of bytes, which costs no memory or disk."""

import io
import os
import time
import zipfile
from collections.abc import Iterator
from typing import Any

from swaw_async.protocol.errors import printable
from swaw_async.system.files import is_link, is_real_directory, is_real_file, under, walk

_CHUNK = 2**20
_EARLIEST_DATE, _LATEST_DATE = (1980, 1, 1, 0, 0, 0), (2107, 12, 31, 23, 59, 59)


class _Written(io.RawIOBase):
    """What zipfile has written since it was last taken."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def chunks_of(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def zipped(directory: str, name: str) -> Iterator[bytes]:
    """A link is stored as a link, and never followed."""
    written = _Written()
    with zipfile.ZipFile(written, "w") as archive:
        for relative, status in walk(directory):
            path = under(directory, relative)
            date = min(max(time.localtime(status.st_mtime)[:6], _EARLIEST_DATE), _LATEST_DATE)
            ending = "/" if is_real_directory(status) else ""
            member = zipfile.ZipInfo(printable(f"{name}/{relative}{ending}"), date)
            member.external_attr, member.file_size = status.st_mode << 16, status.st_size
            if is_real_file(status):
                member.compress_type = zipfile.ZIP_DEFLATED
                with archive.open(member, "w") as content:
                    for chunk in chunks_of(path):
                        content.write(chunk)
                        yield written.take()
            elif is_link(status):
                archive.writestr(member, os.fsencode(os.readlink(path)))
            elif ending:
                archive.writestr(member, b"")
    yield written.take()
