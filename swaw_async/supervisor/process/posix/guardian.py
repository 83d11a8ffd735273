"""The supervisor's side of the guardian. `guardian_main` describes the notes."""

import os
import socket
import subprocess
import sys
from collections.abc import Collection

import swaw_async
from swaw_async.system.files import write_all

assert sys.platform != "win32"

_START = (
    "import sys; sys.path.append(sys.argv[1]);"
    "from swaw_async.supervisor.process.posix.guardian_main import main;"
    "main(*map(int, sys.argv[2:]))"
)


class Guardian:
    """If the guardian process is killed, the next note starts another and tells it everything."""

    def __init__(self) -> None:
        self._sessions: set[int] = set()
        self._locks: dict[bytes, int] = {}
        self._start()

    def _start(self) -> None:
        reader, self._notes = os.pipe()
        self._socket, theirs = socket.socketpair()
        package_root = os.path.dirname(os.path.dirname(swaw_async.__file__))
        descriptors = (reader, theirs.fileno())
        numbers = map(str, (*descriptors, os.getsid(0)))
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-IS", "-c", _START, package_root, *numbers],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                cwd="/",
                start_new_session=True,
            )
        except OSError:
            os.close(self._notes)
            self._socket.close()
            raise
        finally:
            os.close(reader)
            theirs.close()

    def _restart(self) -> None:
        self.close()
        self._start()
        for key, descriptor in self._locks.items():
            socket.send_fds(self._socket, [key], [descriptor])
        write_all(self._notes, b"+ 0" + b"".join(b" %d" % one for one in self._sessions) + b"\n")

    def _tell(self, note: bytes) -> None:
        try:
            write_all(self._notes, note)
        except BrokenPipeError:
            self._restart()
            write_all(self._notes, note)

    def hold(self, descriptor: int) -> bytes:
        key = os.urandom(8).hex().encode()
        self._locks[key] = descriptor
        try:
            socket.send_fds(self._socket, [key], [descriptor])
        except ConnectionError:
            self._restart()
        self._tell(b"-\n")  # It wakes the guardian, so that the socket never fills.
        return key

    def release(self, key: bytes) -> None:
        del self._locks[key]
        self._tell(b"u %s\n" % key)

    def about_to_spawn(self, stdout: int, mark: bytes) -> None:
        self._tell(b"? %d %s\n" % (os.fstat(stdout).st_ino, mark.hex().encode()))

    def spawned(self, session: int) -> None:
        """0 says that the spawn failed."""
        if session:
            self._sessions.add(session)
        self._tell(b"+ %d\n" % session)

    def forget(self, sessions: Collection[int]) -> None:
        self._sessions.difference_update(sessions)
        self._tell(b"-" + b"".join([b" %d" % one for one in sessions]) + b"\n")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._notes)
        self._socket.close()
