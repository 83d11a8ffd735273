"""What the system tells of processes: through /proc on Linux, and through psutil elsewhere."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable
from typing import NamedTuple

assert sys.platform != "win32"

HAS_PROC = sys.platform == "linux"
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_GONE_OR_FORBIDDEN = (ProcessLookupError, FileNotFoundError, PermissionError, IndexError)
_MACOS_PIDS = range(1, 100_000)


class Facts(NamedTuple):
    """`started_at` is by `clock_ticks`, and None if the system does not tell it."""

    session: int
    started_at: int | None
    is_alive: bool


def clock_ticks() -> int:
    """The present, by the clock on which the system records when a process started."""
    now = time.clock_gettime_ns(time.CLOCK_BOOTTIME) if HAS_PROC else time.time_ns()
    return now * _TICKS_PER_SECOND // 10**9


def boot_and_namespace() -> tuple[str, str]:
    """Pids and ticks mean the same only to processes for which both of these are equal."""
    with contextlib.suppress(OSError):
        if not HAS_PROC:
            import psutil

            return str(round(psutil.boot_time())), "-"
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip(), os.readlink("/proc/self/ns/pid")
    return "-", "-"


def possible_pids() -> Iterable[int]:
    if HAS_PROC:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    import psutil

    try:
        return psutil.pids()
    except PermissionError:  # A sandbox may refuse the list, and still answer for each number.
        return _MACOS_PIDS


def facts_of(pid: int) -> Facts | None:
    """None if there is no such process, as far as we may know."""
    with contextlib.suppress(*_GONE_OR_FORBIDDEN):
        return _facts_from_proc(pid) if HAS_PROC else _facts_from_psutil(pid)
    return None


def _facts_from_proc(pid: int) -> Facts:
    with open(f"/proc/{pid}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
    state, session, threads, started_at = fields[0], fields[3], fields[17], fields[19]
    # A process whose main thread has ended shows as a zombie while its other threads run.
    return Facts(int(session), int(started_at), state not in (b"Z", b"X") or int(threads) > 1)


def _facts_from_psutil(pid: int) -> Facts | None:
    import psutil

    session = os.getsid(pid)
    try:
        process = psutil.Process(pid)
        started_at = int(process.create_time() * _TICKS_PER_SECOND)
        return Facts(session, started_at, process.status() != psutil.STATUS_ZOMBIE)
    except psutil.AccessDenied:
        return Facts(session, None, True)
    except psutil.NoSuchProcess:
        return None


def encode_marks(stdout: int, variable: bytes) -> bytes:
    """Encodes a module's marks: the stdout pipe and the variable that only its processes have."""
    return b"%d:%s" % (os.fstat(stdout).st_ino, variable.hex().encode())


def has_marks(pid: int, marks: bytes) -> bool:
    inode, encoded = marks.decode().split(":")
    variable = bytes.fromhex(encoded)
    if not HAS_PROC:
        return _has_variable(pid, os.fsdecode(variable))
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            if variable in file.read().split(b"\0"):
                return True
        return os.readlink(f"/proc/{pid}/fd/1") == f"pipe:[{inode}]"
    except _GONE_OR_FORBIDDEN:
        return False


def _has_variable(pid: int, variable: str) -> bool:
    import psutil

    name, _, value = variable.partition("=")
    with contextlib.suppress(psutil.Error, OSError):
        return psutil.Process(pid).environ().get(name) == value
    return False
