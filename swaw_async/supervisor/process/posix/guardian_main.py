"""The guardian process: when its supervisor dies, it kills the supervisor's modules.

Notes arrive on a pipe, one a line:

    ? MARKS          a child with these marks is about to be spawned (none: the spawn failed)
    + SESSION TIME   it was spawned by this time
    = SESSION TIME   the session was still ours at this time
    - SESSION...     these sessions are empty, and their leaders are about to be reaped
    u KEY            this lock needs no guarding any more

Locks arrive as descriptors on a socket, and are held until we exit. We read every note
before we kill, so lagging behind does no harm.
"""

import os
import select
import signal
import socket
import sys
import time

assert sys.platform != "win32"

from swaw_async.supervisor.process.posix import sessions

_KEY_BYTES = 16
_PAUSE_MS = 50
# A process that outlasts this is stuck in the kernel, and must not keep its Run locked.
_KILL_SECONDS = 5.0


class _GuardedRuns:
    """The sessions and locks that the supervisor has told us of."""

    def __init__(self, locks: socket.socket) -> None:
        self._socket = locks
        self._locks: dict[bytes, int] = {}
        self.owned: dict[int, sessions.OwnedSession] = {}
        self.spawning_marks: bytes | None = None

    def note(self, line: bytes) -> None:
        kind, *words = line.split()
        if kind == b"?":
            self.spawning_marks = words[0] if words else None
        elif kind == b"+":
            number, owned_at = map(int, words)
            # A guardian that replaces another in the middle of a spawn hears of it twice.
            if self.spawning_marks:
                self.owned[number] = sessions.OwnedSession(number, owned_at, self.spawning_marks)
            self.spawning_marks = None
        elif kind == b"=":
            if session := self.owned.get(int(words[0])):
                session.owned_at = int(words[1])
        elif kind == b"-":
            for word in words:
                self.owned.pop(int(word), None)
        else:
            self.receive_locks()
            if words[0] in self._locks:
                os.close(self._locks.pop(words[0]))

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
    runs.owned.pop(supervisor_session, None)  # The user's shell is in it, and no module is.
    if marks := runs.spawning_marks:
        # The supervisor died inside a spawn. The child held our pipe open until just before its
        # exec, so it has its session by now. During the exec, /proc may show neither mark.
        for _ in range(2):
            for number in sessions.marked_sessions(marks) - {supervisor_session}:
                runs.owned.setdefault(number, sessions.OwnedSession(number, 0, marks))
            sessions.kill_sessions(runs.owned.values(), 0)
            time.sleep(0.01)
    sessions.kill_sessions(runs.owned.values(), _KILL_SECONDS)
