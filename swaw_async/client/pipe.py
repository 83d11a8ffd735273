"""The client's end of the host's named pipe. Only `pipe_name` works outside Windows."""

import errno
import sys
import time

_FNV_OFFSET = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3


def pipe_name(data_home: str, user: str) -> str:
    """The endpoint of one user's host, as Swaw Harness names it. `data_home` is absolute."""
    path = data_home.replace("/", "\\")
    path = "".join(one.lower() if one.isascii() else one for one in path)
    if path.startswith("\\\\?\\unc\\"):
        path = "\\\\" + path[8:]
    path = path.removeprefix("\\\\?\\").rstrip("\\")
    parent, _, name = path.rpartition("\\")
    if name == "data":
        path = parent.rstrip("\\")
    units = f"{path}\0{user}".encode("utf-16-le", "surrogatepass")
    digest = _FNV_OFFSET
    for low, high in zip(units[::2], units[1::2], strict=True):
        digest = ((digest ^ (high << 8 | low)) * _FNV_PRIME) & 0xFFFF_FFFF_FFFF_FFFF
    return f"\\\\.\\pipe\\swaw-harness-v3-{digest:016x}-{user}"


if sys.platform == "win32":
    import _winapi

    from swaw_async.client.windows_owners import is_our_object

    # SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION: the server may know us, but not act as us.
    _NO_IMPERSONATION = 0x0010_0000 | 0x0001_0000
    _BUSY_SECONDS = 3
    # Python runs signal handlers only between waits.
    _SLICE_MS = 50
    # Invalid handle, broken, closing, not connected, aborted.
    _CLOSED_ERRORS = (6, 109, 232, 233, 995)

    class PipeConnection:
        """Like a blocking socket. One thread may send while another receives."""

        def __init__(self, handle: int) -> None:
            self._handle = handle
            self._open = [handle]  # Popping is atomic, so only one thread closes the handle.
            self._reading: _winapi.Overlapped | None = None
            self._unread = b""

        def settimeout(self, timeout: None) -> None:
            """Does nothing, since a pipe always waits without limit."""

        def sendall(self, data: bytes) -> None:
            """Sends all the bytes. Raises BrokenPipeError once either end has closed."""
            try:
                if self._open:
                    writing, _ = _winapi.WriteFile(self._handle, data, overlapped=True)
                    try:
                        if self._wait_for(writing) == len(data):
                            return
                    finally:
                        self._cancel(writing)
            except OSError as error:
                if error.winerror not in _CLOSED_ERRORS:
                    raise
            raise BrokenPipeError(errno.EPIPE, "the pipe is closed")

        def recv(self, limit: int) -> bytes:
            """At most `limit` bytes; none at the end. An interrupted call loses nothing."""
            try:
                while self._open and not self._unread:
                    if self._reading is None:
                        self._reading, _ = _winapi.ReadFile(self._handle, limit, overlapped=True)
                    reading = self._reading
                    if self._wait_for(reading):
                        self._unread = reading.getbuffer() or b""
                    self._reading = None
            except OSError as error:
                self._reading = None
                if error.winerror not in _CLOSED_ERRORS:
                    raise
            data, self._unread = self._unread[:limit], self._unread[limit:]
            return data

        def close(self) -> None:
            """Closes the pipe, which ends another thread's blocked `recv` or `sendall`."""
            try:
                handle = self._open.pop()
            except IndexError:
                return
            if (reading := self._reading) is not None:
                self._cancel(reading)
            _winapi.CloseHandle(handle)

        def _wait_for(self, operation: "_winapi.Overlapped") -> int:
            while _winapi.WaitForSingleObject(operation.event, _SLICE_MS):
                if not self._open:
                    return 0
            return operation.GetOverlappedResult(True)[0]

        @staticmethod
        def _cancel(operation: "_winapi.Overlapped") -> None:
            try:
                operation.cancel()
                operation.GetOverlappedResult(True)
            except OSError:
                return

    def connect(name: str) -> PipeConnection:
        """Opens the pipe. FileNotFoundError means no host, and PermissionError not our host."""
        access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
        flags = _winapi.FILE_FLAG_OVERLAPPED | _NO_IMPERSONATION
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                handle = _winapi.CreateFile(name, access, 0, 0, _winapi.OPEN_EXISTING, flags, 0)
                break
            except OSError as error:
                if error.winerror != _winapi.ERROR_PIPE_BUSY:
                    raise
            try:
                _winapi.WaitNamedPipe(name, _SLICE_MS)
                deadline = time.monotonic() + _BUSY_SECONDS
            except OSError as error:
                if error.winerror != _winapi.ERROR_SEM_TIMEOUT:
                    raise
                if time.monotonic() > deadline:
                    # A host that has stopped listening keeps the name until its last call ends.
                    raise FileNotFoundError(errno.ENOENT, "no host accepts calls", name) from None
        # Anybody can take a pipe's name first, and would be sent the caller's environment.
        if not is_our_object(handle):
            _winapi.CloseHandle(handle)
            raise PermissionError(errno.EACCES, "another account owns the pipe", name)
        return PipeConnection(handle)
