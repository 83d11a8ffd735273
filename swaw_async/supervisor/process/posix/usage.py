"""Measures the CPU time and the memory of a module and all that it starts. Only Linux tells them.

The kernel's own peak for a process begins at the size of the parent that started it. So it counts
only where it is above ours, and smaller peaks come from looking at the running processes.
"""

import asyncio
import contextlib
import ctypes
import functools
import os
import resource
import struct
import sys
import time
from collections.abc import Callable

assert sys.platform != "win32"

from swaw_async.protocol.records import Usage
from swaw_async.system.processes import sessions

# The system call reports a child's usage without reaping it. No C library passes that on.
_WAITID = {"x86_64": 247, "aarch64": 95, "riscv64": 95, "ppc64le": 272, "s390x": 281}
# A module is looked at after this long, and then each time that its age has grown by a quarter.
_FIRST_LOOK_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 2.0
# The kernel counts a process's pages in batches, so two readings of one size may differ.
_COUNTING_ERROR = 4 * 1024 * 1024
_PAGE = resource.getpagesize()
_SignalInfo, _Rusage = ctypes.c_int * 32, ctypes.c_long * 18
# Of a `struct rusage`: both times, `ru_maxrss` and `ru_minflt`.
_FIELDS = struct.Struct("5l24xl").unpack_from
_UNREAPED = getattr(os, "WEXITED", 0) | getattr(os, "WNOWAIT", 0) | os.WNOHANG


@functools.cache
def _system_waitid() -> Callable[..., int] | None:
    number = _WAITID.get(os.uname().machine)
    if sys.platform != "linux" or number is None or ctypes.sizeof(ctypes.c_long) != 8:
        return None
    # The call never blocks, so it need not hand over the GIL.
    # Its numbers are all of type int, so no `argtypes` need convert them.
    return functools.partial(ctypes.PyDLL(None).syscall, ctypes.c_long(number))


class _Observed:
    __slots__ = ("began", "due", "peak")

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.due = self.began + _FIRST_LOOK_SECONDS
        self.peak = 0


class UsageMeter:
    """Follows the sessions of one spawner, with one timer for them all."""

    def __init__(self) -> None:
        self._waitid = _system_waitid()
        self._observed: dict[sessions.OwnedSession, _Observed] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0.0
        self._own_peak = 0
        self._signal_info, self._used = _SignalInfo(), _Rusage()

    def begin(self, session: sessions.OwnedSession) -> None:
        if self._waitid is not None:
            observed = self._observed[session] = _Observed()
            if self._timer is None or observed.due < self._timer_due:
                self._look_by(observed.due)

    def end(self, session: sessions.OwnedSession) -> Usage | None:
        """Call this when the leader has exited, and before it is reaped."""
        observed = self._observed.pop(session, None)
        if not (observed and self._waitid):
            return None
        if self._waitid(os.P_PID, session.number, self._signal_info, _UNREAPED, self._used):
            return None
        user, user_micros, system, system_micros, peak_kib, pages_touched = _FIELDS(self._used)
        micros = (user + system) * 1_000_000 + user_micros + system_micros
        peak = peak_kib * 1024
        if peak > self._own_peak + _COUNTING_ERROR:
            self._own_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        if peak <= self._own_peak + _COUNTING_ERROR:
            # A module that has ended before the first look had no time to use a page twice.
            peak = observed.peak or min(peak, pages_touched * _PAGE)
        return Usage(micros / 1_000_000, max(peak, observed.peak))

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _look_by(self, due: float) -> None:
        self.close()
        self._timer_due = due
        self._timer = asyncio.get_running_loop().call_later(due - time.monotonic(), self._look)

    def _look(self) -> None:
        self._timer, now = None, time.monotonic()
        # Listing the processes costs the same for many modules, so those nearly due are taken too.
        due = {
            session: one
            for session, one in self._observed.items()
            if one.due - now <= (one.due - one.began) / 8
        }
        totals = dict.fromkeys(due, 0)
        with contextlib.suppress(OSError):
            for pid, session in sessions.possible_members(due).items():
                resident, own_peak = _memory_of(pid)
                totals[session] += resident
                due[session].peak = max(due[session].peak, own_peak, totals[session])
        for one in due.values():
            pause = max(_FIRST_LOOK_SECONDS, (now - one.began) / 4)
            one.due = now + min(pause, _LONGEST_PAUSE_SECONDS)
        if self._observed:
            soonest = min(one.due for one in self._observed.values())
            self._look_by(max(soonest, now + _FIRST_LOOK_SECONDS / 2))


def _memory_of(pid: int) -> tuple[int, int]:
    """A process's resident bytes now and at their peak. One that has ended has none."""
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/status", "rb", 0) as file:
        status = file.read()
        now, peak = (status.split(key)[1].split(None, 1)[0] for key in (b"\nVmRSS:", b"\nVmHWM:"))
        return int(now) * 1024, int(peak) * 1024
    return 0, 0
