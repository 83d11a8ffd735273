"""Finds and signals the members of POSIX sessions. Standard library only: the guardian uses it."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection, Iterable

assert sys.platform != "win32"

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_GONE_OR_FORBIDDEN = (ProcessLookupError, FileNotFoundError, PermissionError, IndexError)


def clock_ticks() -> int:
    """The present, by the clock on which Linux records when a process started."""
    if sys.platform != "linux":
        return 0
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) * _TICKS_PER_SECOND // 10**9


def _ps(*options: str) -> list[str]:
    import subprocess

    listing = subprocess.run(["/bin/ps", "-ax", *options], capture_output=True, check=False)
    return listing.stdout.decode(errors="surrogateescape").splitlines()


def _all_pids() -> list[int]:
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [int(pid) for pid, state in map(str.split, _ps("-o", "pid=,stat=")) if state[0] != "Z"]


def encode_marks(stdout: int, variable: bytes) -> bytes:
    """Encodes a module's marks: the stdout pipe and the variable that only its processes have."""
    return b"%d:%s" % (os.fstat(stdout).st_ino, variable.hex().encode())


def _has_marks(pid: int, marks: bytes) -> bool:
    inode, variable = marks.decode().split(":")
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            if bytes.fromhex(variable) in file.read().split(b"\0"):
                return True
        return os.readlink(f"/proc/{pid}/fd/1") == f"pipe:[{inode}]"
    except _GONE_OR_FORBIDDEN:
        return False


class OwnedSession:
    """A session that we started, and the evidence that tells it from a later one of its number.

    The number is free again once the last member is reaped. But nobody can join a session, so
    every member of a later one starts after `owned_at`, the last time when the number was ours.
    Only Linux shows the evidence. Elsewhere the number is trusted.
    """

    def __init__(self, number: int, owned_at: int, marks: bytes | None = None) -> None:
        self.number = number
        self.owned_at = owned_at
        self.marks = marks

    def check_member(self, pid: int) -> bool:
        """Whether the process lives in this session. Any member, even dead, renews `owned_at`."""
        now = clock_ticks()
        try:
            if sys.platform != "linux":
                return os.getsid(pid) == self.number
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            state, session, threads, started_at = fields[0], fields[3], fields[17], fields[19]
        except _GONE_OR_FORBIDDEN:
            return False
        if int(session) != self.number:
            return False
        if int(started_at) > self.owned_at and not (self.marks and _has_marks(pid, self.marks)):
            return False
        self.owned_at = now
        # A process whose main thread has ended shows as a zombie while its other threads run.
        return state not in (b"Z", b"X") or int(threads) > 1

    def signal_member(self, pid: int, *signals: int) -> bool:
        """Signals the process if it lives in this session, and says whether it was reached."""
        if sys.platform == "linux":
            # A pidfd that is opened before the check cannot come to mean another process.
            # Without pidfds, or without a descriptor to spare, the pid has to do.
            with contextlib.suppress(AttributeError, OSError), contextlib.ExitStack() as stack:
                pidfd = os.pidfd_open(pid)
                stack.callback(os.close, pidfd)
                if not self.check_member(pid):
                    return False
                for number in signals:
                    signal.pidfd_send_signal(pidfd, number)
                return True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if self.check_member(pid):
                for number in signals:
                    os.kill(pid, number)
                return True
        return False


def _session_numbers(pids: Iterable[int]) -> dict[int, int]:
    """The session of each process, but for the system's and our own, where no module is."""
    spared = (0, 1, os.getsid(0))
    numbers = {}
    for pid in pids:
        try:
            if (number := os.getsid(pid)) not in spared:
                numbers[pid] = number
        except (ProcessLookupError, PermissionError):
            continue
    return numbers


def possible_members(sessions: Iterable[OwnedSession]) -> dict[int, OwnedSession]:
    """The processes that have the number of one of the sessions. They are yet to be checked."""
    by_number = {session.number: session for session in sessions}
    if not by_number:
        return {}
    numbers = _session_numbers(_all_pids())
    return {pid: by_number[number] for pid, number in numbers.items() if number in by_number}


def marked_sessions(marks: bytes) -> set[int]:
    """The session numbers of all processes that have one of a module's marks."""
    if sys.platform == "linux":
        pids = [pid for pid in _all_pids() if _has_marks(pid, marks)]
    else:
        time.sleep(0.1)  # Only the variable shows here, and only after the exec.
        variable = os.fsdecode(bytes.fromhex(marks.decode().split(":")[1]))
        lines = _ps("-Eww", "-o", "pid=,command=")
        pids = [int(line.split()[0]) for line in lines if variable in line]
    return set(_session_numbers(pids).values())


def signal_sessions(sessions: Iterable[OwnedSession], *signals: int) -> set[OwnedSession]:
    """Signals every living member, and returns the sessions in which one was reached."""
    members = possible_members(sessions)
    for pid, session in members.items():
        session.check_member(pid)  # One member's evidence then counts for all the others.
    return {session for pid, session in members.items() if session.signal_member(pid, *signals)}


def kill_sessions(sessions: Collection[OwnedSession], seconds: float) -> None:
    """Kills until the sessions are empty or the time is up. An empty one is not tried again."""
    deadline = time.monotonic() + seconds
    while (sessions := signal_sessions(sessions, signal.SIGKILL)) and time.monotonic() < deadline:
        time.sleep(0.002)
