"""Reads a module's output from a pseudo-terminal."""

import contextlib
import os

from swaw_async.system.streams import LINE_DOWN

_MOST_BYTES = 64 * 1024


def read_terminal(master: int) -> bytes:
    """The next output with plain line ends, as a pipe would give it. Raises BlockingIOError.

    A full-screen program turns the terminal's carriage returns off, and then means a line feed to
    keep the column. The caller's terminal would add one, so such a line feed is spelt otherwise.
    """
    data = os.read(master, _MOST_BYTES)
    with contextlib.suppress(BlockingIOError):
        while data.endswith(b"\r") and len(data) < 4 * _MOST_BYTES:  # A line end may have been cut.
            data += os.read(master, 1)
    return b"\n".join([line.replace(b"\n", LINE_DOWN.encode()) for line in data.split(b"\r\n")])
