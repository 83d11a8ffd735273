"""The Unix socket transport."""

import asyncio
import contextlib
import os
import socket
import struct
import sys
from pathlib import Path

from swaw_async.client.starting import lock_path
from swaw_async.host.transport.base import Listener, OnConnection

assert sys.platform != "win32"

_BACKLOG = 4096
_SEND_BUFFER = 1024 * 1024


def _can_be_written_to(writer: asyncio.StreamWriter) -> bool:
    """POLLHUP would not do: macOS also sets it for a client that has only finished sending."""
    try:
        os.write(writer.get_extra_info("socket").fileno(), b"")
    except BlockingIOError:
        return True
    except OSError:
        return False
    return True


def _peer_uid(connection: socket.socket) -> int:
    if sys.platform == "linux":  # struct ucred: pid, uid, gid
        raw = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:  # SOL_LOCAL, LOCAL_PEERCRED; struct xucred: version, uid, groups
        raw = connection.getsockopt(0, 1, 256)
    return int(struct.unpack_from("II", raw)[1])


class UnixListener(Listener):
    """Listens on a socket file. Holding `lock` is the right to replace and to remove that file."""

    def __init__(self, endpoint: str, lock: int, on_connection: OnConnection) -> None:
        self._loop = asyncio.get_running_loop()
        self._endpoint = self._path = endpoint
        self._lock: int | None = lock
        self._on_connection = on_connection
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_accepting = False
        Path(endpoint).unlink(missing_ok=True)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(endpoint)
        os.chmod(endpoint, 0o600)
        self._file = os.stat(endpoint)
        self._socket.listen(_BACKLOG)
        self._socket.setblocking(False)
        self.set_accepting(True)

    def set_accepting(self, accepting: bool) -> None:
        if accepting != self._is_accepting and self._socket.fileno() >= 0:
            self._is_accepting = accepting
            if accepting:
                self._loop.add_reader(self._socket, self._accept)
            else:
                self._loop.remove_reader(self._socket)

    def _accept(self) -> None:
        try:
            connection = self._socket.accept()[0]
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # No descriptor is left just now.
            self.set_accepting(False)
            self._loop.call_later(0.05, self.set_accepting, True)
            return
        task = self._loop.create_task(self._serve(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: socket.socket) -> None:
        try:
            if _peer_uid(connection) != os.geteuid():
                raise PermissionError("the client belongs to another OS user")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
            streams = await asyncio.open_unix_connection(sock=connection)
        except OSError:
            connection.close()
        else:
            await self._on_connection(*streams)

    async def wait_until_gone(self, writer: asyncio.StreamWriter) -> None:
        while not writer.is_closing() and _can_be_written_to(writer):
            await asyncio.sleep(0.1)

    def is_reachable(self) -> bool:
        return _is_same_file(self._path, self._file)

    def free_endpoint(self) -> bool:
        """Moves the socket aside, where `swaw host stop` still finds it."""
        if self._lock is not None:
            aside = f"{self._endpoint}.{os.getpid()}"
            with contextlib.suppress(OSError):
                if self.is_reachable():
                    os.rename(self._path, aside)
                    self._path = aside
            with contextlib.suppress(OSError):
                if _is_same_file(lock_path(self._endpoint), os.fstat(self._lock)):
                    os.unlink(lock_path(self._endpoint))
            os.close(self._lock)
            self._lock = None
        return True

    def close(self) -> None:
        self.free_endpoint()
        with contextlib.suppress(OSError):
            if self.is_reachable():
                os.unlink(self._path)
        self.set_accepting(False)
        self._socket.close()


def _is_same_file(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), status)
    except OSError:
        return False
