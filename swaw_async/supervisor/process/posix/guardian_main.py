"""The guardian process: when its supervisor dies, it kills the supervisor's modules.

Notes arrive on a pipe, one a line:

    ? INODE MARK   a child is about to be spawned, with this stdout and this variable (in hex)
    + SESSION      it was spawned (0: it was not)
    - SESSION...   these sessions are empty
    u KEY          the Run with this lock has ended

Locks arrive as descriptors on a socket, and are held until we exit.
"""

import os
import select
import signal
import socket
import sys
import time

assert sys.platform != "win32"

from swaw_async.supervisor.process.posix.sessions import all_pids, ps, signal_sessions

KEY_BYTES = 16
_NAP_MS = 50


class Ledger:
    def __init__(self, locks: socket.socket) -> None:
        self._socket = locks
        self._locks: dict[bytes, int] = {}
        self.sessions: set[int] = set()
        self.unconfirmed: list[bytes] | None = None

    def note(self, line: bytes) -> None:
        kind, *words = line.split()
        if kind == b"?":
            self.unconfirmed = words
        elif kind == b"+":
            self.unconfirmed = None
            self.sessions.update(session for session in map(int, words) if session)
        elif kind == b"-":
            self.sessions.difference_update(map(int, words))
        else:
            self.receive_locks()
            if words[0] in self._locks:
                os.close(self._locks.pop(words[0]))

    def receive_locks(self) -> None:
        while select.select([self._socket], [], [], 0)[0]:
            key, descriptors, _, _ = socket.recv_fds(self._socket, KEY_BYTES, 1)
            if not key:
                return
            self._locks.update((key, descriptor) for descriptor in descriptors)


def _bears_marks(pid: int, inode: bytes, mark: bytes) -> bool:
    pipe = f"pipe:[{inode.decode()}]"
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            if mark in file.read().split(b"\0"):
                return True
        return os.readlink(f"/proc/{pid}/fd/1") == pipe
    except OSError:
        return False


def _sessions_of_unconfirmed(inode: bytes, mark: bytes) -> set[int]:
    """The supervisor died inside a spawn, before it could tell us the pid.

    The child held our pipe open until just before its exec, so by now it has its own session
    and its stdout, and after the exec its environment.
    """
    if sys.platform == "linux":
        pids = [pid for pid in all_pids() if _bears_marks(pid, inode, mark)]
    else:
        time.sleep(0.1)
        lines = ps("-Eww", "-o", "pid=,command=")
        pids = [int(line.split()[0]) for line in lines if os.fsdecode(mark) in line]
    sessions = set()
    for pid in pids:
        try:
            sessions.add(os.getsid(pid))
        except OSError:
            continue
    return sessions


def main(notes: int, locks: int, supervisor_session: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    ledger = Ledger(socket.socket(fileno=locks))
    hangup = select.poll()
    hangup.register(notes, select.POLLHUP)
    partial = b""
    while chunk := os.read(notes, 1 << 20):
        *lines, partial = (partial + chunk).split(b"\n")
        for line in lines:
            ledger.note(line)
        ledger.receive_locks()
        # Waking for every note would take a core from the modules. A death still wakes us at once.
        if len(chunk) < 16 * 1024:
            hangup.poll(_NAP_MS)
    if ledger.unconfirmed:
        inode, mark = ledger.unconfirmed
        for _ in range(2):  # While an exec is under way, /proc may show neither mark.
            found = _sessions_of_unconfirmed(inode, bytes.fromhex(mark.decode()))
            # No module is in these, and the user's shell or the system is.
            ledger.sessions |= found - {0, 1, supervisor_session}
            signal_sessions(ledger.sessions, signal.SIGKILL)
            time.sleep(0.01)
    while signal_sessions(ledger.sessions, signal.SIGKILL):
        time.sleep(0.005)
