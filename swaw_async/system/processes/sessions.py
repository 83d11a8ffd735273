"""Finds and signals the members of POSIX sessions."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection, Iterable

assert sys.platform != "win32"

from swaw_async.system.processes import table

# A process that outlasts this is stuck in the kernel, and must not keep its Run locked.
KILL_SECONDS = 5.0


class OwnedSession:
    """A session that we started, and the evidence that tells it from a later one of its number.

    The number is free again once the last member is reaped. But nobody can join a session, so
    every member of a later one starts after `owned_at`, the last time when the number was ours.
    Only Linux is known to show a dead leader, which is the best evidence. So elsewhere the number
    is trusted, as long as the supervisor or its guardian has not lost sight of it.
    """

    def __init__(self, number: int, owned_at: int, marks: bytes | None = None) -> None:
        self.number = number
        self.owned_at = owned_at
        self.marks = marks
        self.needs_proof = table.HAS_PROC

    def check_member(self, pid: int) -> bool:
        """Whether the process lives in this session. Any member, even dead, renews `owned_at`."""
        now = table.clock_ticks()
        facts = table.facts_of(pid)
        if facts is None or facts.session != self.number:
            return False
        is_proved = facts.started_at is not None and facts.started_at <= self.owned_at
        if self.needs_proof and not (
            is_proved or (self.marks and table.has_marks(pid, self.marks))
        ):
            return False
        self.owned_at = now
        return facts.is_alive

    def signal_member(self, pid: int, *signals: int) -> bool:
        """Signals the process if it lives in this session, and says whether it was reached."""
        if table.HAS_PROC:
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
    numbers = _session_numbers(table.possible_pids())
    return {pid: by_number[number] for pid, number in numbers.items() if number in by_number}


def marked_sessions(marks: bytes) -> set[int]:
    """The session numbers of all processes that have one of a module's marks."""
    if not table.HAS_PROC:
        time.sleep(0.1)  # Only the variable shows here, and only after the exec.
    numbers = _session_numbers(table.possible_pids())
    return {number for pid, number in numbers.items() if table.has_marks(pid, marks)}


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
