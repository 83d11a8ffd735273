"""Where the host of one user and DataHome listens, and how to reach it."""

import os
import sys

from swaw_async.client import wire

# What `connect` raises when no host listens.
ABSENT = (FileNotFoundError, ConnectionRefusedError)


class NoHost(Exception):
    """Says why no host serves the call. With a `code`, it must not run without one either."""

    def __init__(self, reason: str, code: str | None = None) -> None:
        super().__init__(reason)
        self.code = code


if sys.platform == "win32":
    from swaw_async.client import pipe

    Connection = pipe.PipeConnection

    def endpoint_of(root: str, user: str) -> str:
        # The host resolves junctions, substituted drives and short names too.
        return pipe.pipe_name(os.path.realpath(root), user)

    def connect(endpoint: str, timeout: float) -> Connection:
        return pipe.connect(endpoint)

else:
    import _socket

    Connection = _socket.socket

    def endpoint_of(root: str, user: str) -> str:
        """The socket's path. It depends on no variable, so that all callers meet the same host."""
        digest = 0xCBF29CE484222325
        for byte in os.fsencode(f"{os.path.realpath(root)}\0{user}"):
            digest = (digest ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
        return f"/tmp/swaw-{os.geteuid()}/{digest:016x}.sock"

    def check_private(directory: str) -> None:
        status = os.lstat(directory)
        is_private_directory = status.st_mode & 0o170077 == 0o040000
        if status.st_uid != os.geteuid() or not is_private_directory:
            raise PermissionError(f"{directory} is not a directory that is yours alone")

    def connect(endpoint: str, timeout: float) -> Connection:
        """Connects to the host. From then on, `timeout` seconds of silence raise TimeoutError."""
        check_private(os.path.dirname(endpoint))
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(timeout)
            connection.connect(endpoint)
        except OSError:
            connection.close()
            raise
        return connection


def receive_exactly(connection: Connection, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionResetError("the host closed the connection")
        data += more
    return data


def receive_frame(connection: Connection) -> tuple[int, bytes]:
    kind, length = wire.read_header(receive_exactly(connection, wire.HEADER_SIZE))
    return kind, receive_exactly(connection, length)
