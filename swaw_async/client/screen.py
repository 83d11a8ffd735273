"""Gives the shell its screen back while a full-screen program is stopped."""

import contextlib

from swaw_async.client.streams import write_fully

_SWITCH = b"\x1b[?1049"
_SHOW_CURSOR = b"\x1b[?25h"


class Screen:
    """Follows, in what goes to a terminal on stdout, whether the alternate screen is in use."""

    def __init__(self) -> None:
        self._is_alternate = False

    def note(self, output: bytes) -> None:
        if (at := output.rfind(_SWITCH)) >= 0:
            self._is_alternate = output.startswith(_SWITCH + b"h", at)

    def leave(self) -> None:
        self._switch(_SWITCH + b"l" + _SHOW_CURSOR)

    def come_back(self) -> None:
        self._switch(_SWITCH + b"h")

    def _switch(self, sequence: bytes) -> None:
        if self._is_alternate:
            with contextlib.suppress(OSError):
                write_fully(1, sequence)
