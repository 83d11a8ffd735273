"""Finds and signals the members of POSIX sessions. Standard library only: the guardian uses it."""

import os
import sys
from collections.abc import Container

assert sys.platform != "win32"


def ps(*options: str) -> list[str]:
    import subprocess

    listing = subprocess.run(["/bin/ps", "-ax", *options], capture_output=True, check=False)
    return listing.stdout.decode(errors="surrogateescape").splitlines()


def all_pids() -> list[int]:
    if sys.platform == "linux":
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [int(pid) for pid, state in map(str.split, ps("-o", "pid=,stat=")) if state[0] != "Z"]


def _is_zombie(pid: int) -> bool:
    if sys.platform != "linux":
        return False
    with open(f"/proc/{pid}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
    # A process whose main thread has ended shows as a zombie while its other threads run.
    return fields[0] in (b"Z", b"X") and fields[17] in (b"0", b"1")


def living_members(sessions: Container[int]) -> dict[int, int]:
    """The session of each living process in one of the sessions."""
    found = {}
    for pid in all_pids():
        try:
            session = os.getsid(pid)
            if session in sessions and not _is_zombie(pid):
                found[pid] = session
        except (ProcessLookupError, FileNotFoundError, PermissionError, IndexError):
            continue
    return found


def signal_sessions(sessions: Container[int], *signals: int) -> bool:
    """Whether there was any process left that we may signal."""
    reached = False
    for pid in living_members(sessions):
        try:
            for number in signals:
                os.kill(pid, number)
            reached = True
        except (ProcessLookupError, PermissionError):
            continue
    return reached
