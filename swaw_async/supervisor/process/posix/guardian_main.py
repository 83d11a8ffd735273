"""The guardian process: when its supervisor dies, it kills the supervisor's modules.

The lines of `processes.notes` arrive on a pipe, and `u KEY` for a lock that needs no guarding
any more. Locks arrive as descriptors on a socket, and are held until we exit. We read every
note before we kill, so lagging behind does no harm.
"""

import os
import select
import signal
import socket
import sys
import time

assert sys.platform != "win32"

from swaw_async.system.processes import sessions
from swaw_async.system.processes.notes import NotedSessions

_KEY_BYTES = 16
_PAUSE_MS = 50


class _GuardedRuns:
    """The sessions and locks that the supervisor has told us of."""

    def __init__(self, locks: socket.socket) -> None:
        self._socket = locks
        self._locks: dict[bytes, int] = {}
        self.sessions = NotedSessions()

    def note(self, line: bytes) -> None:
        if line.startswith(b"u "):
            self.receive_locks()
            if (key := line.removeprefix(b"u ")) in self._locks:
                os.close(self._locks.pop(key))
        else:
            self.sessions.read(line)

    def receive_locks(self) -> None:
        while select.select([self._socket], [], [], 0)[0]:
            key, descriptors, _, _ = socket.recv_fds(self._socket, _KEY_BYTES, 1)
            if not key:
                return
            self._locks.update((key, descriptor) for descriptor in descriptors)


def main(notes: int, locks: int, supervisor_session: int) -> None:
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    runs = _GuardedRuns(socket.socket(fileno=locks))
    hangup = select.poll()
    hangup.register(notes, select.POLLHUP)
    partial = b""
    while chunk := os.read(notes, 1 << 20):
        *lines, partial = (partial + chunk).split(b"\n")
        for line in lines:
            runs.note(line)
        runs.receive_locks()
        # Waking for every note would take a core from the modules. A death still wakes us at once.
        if len(chunk) < 16 * 1024:
            hangup.poll(_PAUSE_MS)
    if runs.sessions.spawning_marks:
        # The supervisor died inside a spawn. The child held our pipe open until just before its
        # exec, so it has its session by now. During the exec, /proc may show neither mark.
        for _ in range(2):
            runs.sessions.find_unfinished_spawn()
            _kill(runs.sessions, supervisor_session, 0)
            time.sleep(0.01)
    _kill(runs.sessions, supervisor_session, sessions.KILL_SECONDS)


def _kill(noted: NotedSessions, supervisor_session: int, seconds: float) -> None:
    noted.owned.pop(supervisor_session, None)  # The user's shell is in it, and no module is.
    sessions.kill_sessions(noted.owned.values(), seconds)
