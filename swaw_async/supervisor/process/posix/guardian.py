"""The supervisor's side of the guardian. `guardian_main` describes the notes."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Collection

assert sys.platform != "win32"

from swaw_async.client.sandbox import PACKAGE
from swaw_async.system.files import write_all
from swaw_async.system.processes import notes, table
from swaw_async.system.processes.sessions import OwnedSession

_START = (
    "import sys; sys.path += sys.argv[1:3];"
    "from swaw_async.supervisor.process.posix.guardian_main import main;"
    "main(*map(int, sys.argv[3:]))"
)


def _import_paths() -> tuple[str, str]:
    """Where swaw and psutil lie. The guardian starts without `site`, which is quicker."""
    ours = os.path.dirname(PACKAGE)
    if table.HAS_PROC:
        return ours, ours
    import psutil

    return ours, os.path.dirname(os.path.dirname(psutil.__file__))


class Guardian:
    """Keeps a guardian process informed. If it is killed, the next note starts another."""

    def __init__(self) -> None:
        # Each session, with the `owned_at` that the guardian last heard.
        self._sessions: dict[OwnedSession, int] = {}
        self._locks: dict[bytes, int] = {}
        self._start(replaces_one=False)

    def _start(self, *, replaces_one: bool) -> None:
        reader, writer = os.pipe()
        ours, theirs = socket.socketpair()
        descriptors = (reader, theirs.fileno())
        numbers = map(str, (*descriptors, os.getsid(0)))
        try:
            process = subprocess.Popen(
                [sys.executable, "-IS", "-c", _START, *_import_paths(), *numbers],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                cwd="/",
                start_new_session=True,
            )
        except OSError:
            os.close(writer)
            ours.close()
            raise
        finally:
            os.close(reader)
            theirs.close()
        if replaces_one:
            # Not sooner, or after a failed start the notes would go to whatever got that number.
            self.close()
        self._notes, self._socket, self._process = writer, ours, process
        self._own_session = OwnedSession(process.pid, table.clock_ticks())

    def _restart(self) -> None:
        self._start(replaces_one=True)
        for key, descriptor in self._locks.items():
            socket.send_fds(self._socket, [key], [descriptor])
        for session in self._sessions:
            write_all(self._notes, notes.about_to_spawn(session.marks) + notes.spawned(session))

    def _tell(self, note: bytes) -> None:
        try:
            write_all(self._notes, note)
        except BrokenPipeError:
            self._restart()
            write_all(self._notes, note)

    def hold(self, descriptor: int) -> bytes:
        """Has the guardian keep a lock open, and returns the key for `release`."""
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

    def about_to_spawn(self, marks: bytes) -> None:
        self._tell(notes.about_to_spawn(marks))

    def spawn_failed(self) -> None:
        self._tell(notes.SPAWN_FAILED)

    def spawned(self, session: OwnedSession) -> None:
        self._sessions[session] = session.owned_at
        self._tell(notes.spawned(session))

    def renew(self, session: OwnedSession) -> None:
        if self._sessions[session] != session.owned_at:  # A short node ends within one tick.
            self._sessions[session] = session.owned_at
            self._tell(notes.renewed(session))

    def forget(self, sessions: Collection[OwnedSession]) -> None:
        for session in sessions:
            self._sessions.pop(session, None)
        self._tell(notes.emptied(sessions))

    def close(self) -> None:
        os.close(self._notes)
        self._socket.close()
        if self._own_session.signal_member(self._process.pid, signal.SIGKILL):
            self._process.wait()
        else:
            self._process.poll()
