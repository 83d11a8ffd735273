"""Where the host of one user and DataHome listens, and how to reach it."""

import os
import sys

from swaw_async.client import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Connection(Protocol):
        def sendall(self, data: bytes, /) -> None: ...
        def recv(self, size: int, /) -> bytes: ...
        def close(self) -> None: ...


# What `connect` raises when no host listens.
ABSENT = (FileNotFoundError, ConnectionRefusedError)

if sys.platform == "win32":

    def endpoint_of(root: str, user: str) -> str:
        from swaw_async.client.pipe import pipe_name

        # The host resolves junctions, substituted drives and short names too.
        return pipe_name(os.path.realpath(root), user)

    def connect(endpoint: str, patience: float | None = None) -> "Connection":
        from swaw_async.client import pipe

        return pipe.connect(endpoint)

    def wait_without_limit(connection: "Connection") -> None:
        pass

else:
    import _socket

    def endpoint_of(root: str, user: str) -> str:
        """No variable moves it, so that callers with any environment meet the same host."""
        digest = 0xCBF29CE484222325
        for byte in os.fsencode(f"{os.path.realpath(root)}\0{user}"):
            digest = (digest ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
        return f"/tmp/swaw-{os.geteuid()}/{digest:016x}.sock"

    def check_private(directory: str) -> None:
        status = os.lstat(directory)
        if status.st_uid != os.geteuid() or status.st_mode & 0o170077 != 0o040000:
            raise PermissionError(f"{directory} is not a directory that is yours alone")

    def connect(endpoint: str, patience: float | None = None) -> "Connection":
        """With `patience`, a host that is silent for so many seconds raises TimeoutError."""
        check_private(os.path.dirname(endpoint))
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(patience)
            connection.connect(endpoint)
        except OSError:
            connection.close()
            raise
        return connection

    def wait_without_limit(connection: "Connection") -> None:
        assert isinstance(connection, _socket.socket)
        connection.settimeout(None)


def receive(connection: "Connection", size: int) -> bytes:
    """Exactly so many bytes."""
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionResetError("the host closed the connection")
        data += more
    return data


def receive_frame(connection: "Connection") -> tuple[int, bytes]:
    kind, length = wire.read_header(receive(connection, wire.HEADER_SIZE))
    return kind, receive(connection, length)
