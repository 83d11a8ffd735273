"""`os.write` for stdout and stderr on Windows, where a console needs more than bytes."""

import codecs
import ctypes
import errno
import os
import sys

assert sys.platform == "win32"

import msvcrt  # noqa: E402

_kernel = ctypes.WinDLL("kernel32")
_ESCAPE_SEQUENCES = 0x4
_MOST_BYTES = 16 * 1024


class _ConsoleWriter:
    """Writes UTF-8 to a console as text, since it would read bytes in its own code page."""

    def __init__(self, descriptor: int, handle: ctypes.c_void_p) -> None:
        self._descriptor = descriptor
        self._handle = handle
        self._unfinished = b""

    def write(self, data: bytes) -> None:
        data = self._unfinished + data
        self._unfinished = b""
        for line in data.splitlines(keepends=True):
            try:
                text, used = codecs.utf_8_decode(line, "strict", False)
            except UnicodeDecodeError:  # An older program wrote it, in the code page.
                os.write(self._descriptor, line)
                continue
            self._unfinished = line[used:]
            units = text.encode("utf-16-le")
            written = ctypes.byref(ctypes.c_ulong())
            if not _kernel.WriteConsoleW(self._handle, units, len(units) // 2, written, None):
                raise BrokenPipeError(errno.EPIPE, "the console is closed")


_consoles: dict[int, _ConsoleWriter | None] = {}


def _open_console(descriptor: int) -> _ConsoleWriter | None:
    handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
    mode = ctypes.c_ulong()
    msvcrt.setmode(descriptor, os.O_BINARY)
    if not _kernel.GetConsoleMode(handle, ctypes.byref(mode)):
        return None
    _kernel.SetConsoleMode(handle, mode.value | _ESCAPE_SEQUENCES)
    return _ConsoleWriter(descriptor, handle)


def write(descriptor: int, data: memoryview) -> int:
    if descriptor not in _consoles:
        _consoles[descriptor] = _open_console(descriptor)
    if (console := _consoles[descriptor]) is not None:
        console.write(part := bytes(data[:_MOST_BYTES]))
        return len(part)
    try:
        return os.write(descriptor, data)
    except OSError as error:
        if error.errno == errno.EINVAL:  # The C library says this when the reader has gone.
            raise BrokenPipeError(errno.EPIPE, "the pipe is closed") from None
        raise
