"""The pipe behind a module's stdout or stderr on Windows."""

import contextlib
import os
import sys

assert sys.platform == "win32"

import _winapi

_BUFFER = 64 * 1024
_LOCAL_CLIENTS_ONLY = 0x8
_READ_ATTRIBUTES = 0x80


class OutputPipe:
    """Our end of one stream. It is a named pipe, whose reads can be awaited and cancelled."""

    def __init__(self, stream: int) -> None:
        self.stream = stream
        self.is_open = True
        self._reading: _winapi.Overlapped | None = None
        self._name = rf"\\.\pipe\swaw-output-{os.urandom(16).hex()}"
        mode = _winapi.PIPE_ACCESS_INBOUND | _winapi.FILE_FLAG_OVERLAPPED
        mode |= _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
        self._handle = _winapi.CreateNamedPipe(
            self._name, mode, _LOCAL_CLIENTS_ONLY, 1, _BUFFER, _BUFFER, 0, 0
        )

    def open_writing_end(self) -> int:
        """An ordinary, blocking handle for the module."""
        access = _winapi.GENERIC_WRITE | _READ_ATTRIBUTES
        return _winapi.CreateFile(self._name, access, 0, 0, _winapi.OPEN_EXISTING, 0, 0)

    def begin_read(self) -> int | None:
        """Starts a read, and returns the event that tells when to `take`; None at the end."""
        if self._reading is None and self.is_open:
            try:
                self._reading, _ = _winapi.ReadFile(self._handle, _BUFFER, overlapped=True)
            except BrokenPipeError:
                self.close()
        return None if self._reading is None else self._reading.event

    def take(self) -> bytes:
        """What has arrived, if anything. It does not wait."""
        if self._reading is None or _winapi.WaitForSingleObject(self._reading.event, 0):
            return b""
        reading, self._reading = self._reading, None
        try:
            reading.GetOverlappedResult(True)
        except BrokenPipeError:
            self.close()
            return b""
        return reading.getbuffer() or b""

    def close(self) -> None:
        if self._reading is not None:
            with contextlib.suppress(OSError):
                self._reading.cancel()
                self._reading.GetOverlappedResult(True)
            self._reading = None
        if self.is_open:
            self.is_open = False
            _winapi.CloseHandle(self._handle)
