"""The trace of one attempt, read from a pipe while the module runs."""

import contextlib
import os
import sqlite3
import sys
import threading
import time

import anyio

from swaw_async.supervisor.audit.places import Places
from swaw_async.supervisor.audit.tracing.file_calls import FileCalls
from swaw_async.supervisor.audit.tracing.lines import TraceLines
from swaw_async.supervisor.audit.tracing.node_accesses import NodeAccesses
from swaw_async.supervisor.audit.tracing.processes import Processes
from swaw_async.supervisor.audit.tracing.strace import path_of_descriptor

_PIPE_BYTES = 1024 * 1024
# Waking for each line would take the time of a core from the modules.
_PAUSE_SECONDS = 0.01
# How long strace may take to report an exit that we have seen ourselves.
_LAST_LINE_SECONDS = 10.0
_CLOCK_REALTIME_COARSE = 5


async def time_for_files() -> int:
    """A time after that of every file written so far, and not after that of any to come."""
    now = time.time_ns()
    if sys.platform == "linux":
        while time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) < min(now, time.time_ns()):
            await anyio.sleep(0.001)
    return now


class AttemptTrace:
    """`lock` guards the places and the log, which all attempts of a Run share."""

    def __init__(
        self, places: Places, accesses: NodeAccesses, lock: threading.Lock, directory: str
    ) -> None:
        self._places, self._accesses, self._lock = places, accesses, lock
        self._directory = directory
        self._reader, self._writer = os.pipe()
        if sys.platform == "linux":
            import fcntl

            os.set_blocking(self._reader, False)
            with contextlib.suppress(OSError):
                fcntl.fcntl(self._reader, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self.output = path_of_descriptor(self._writer)
        self._has_ended = threading.Event()
        self._has_exited = False
        # Why the trace is not whole, if it is not.
        self.fault: str | None = None

    def end(self, *, has_exited: bool) -> None:
        """`has_exited` says that the module ended by itself, which the trace must then show."""
        self._has_exited = has_exited
        self._has_ended.set()

    def read(self, began_ns: int) -> None:
        """Reads until `end`. It needs a thread: the loop waits for an exit, and that for strace."""
        try:
            self._read_calls()
            with self._lock:
                self._accesses.finish(began_ns)
        except sqlite3.Error as error:
            self.fault = f"its accesses could not be stored ({error}); free some space in TMPDIR"
            while not self._has_ended.wait(_PAUSE_SECONDS):
                self._next_piece()

    def _read_calls(self) -> None:
        lines, calls = TraceLines(), FileCalls(self._places, self._accesses)
        with self._lock:
            processes = Processes(self._places.of(self._directory))

        def take_a_piece() -> None:
            piece = self._next_piece()
            with self._lock:
                for line in lines.feed(piece):
                    for call, working in processes.due(line):
                        calls.take(call, working)

        while not self._has_ended.wait(_PAUSE_SECONDS):
            take_a_piece()
        take_a_piece()
        deadline = time.monotonic() + _LAST_LINE_SECONDS
        while self._has_exited and not processes.has_first_ended:
            if time.monotonic() > deadline:
                self.fault = "strace ended before the module did; see its stderr, and audit again"
                break
            time.sleep(_PAUSE_SECONDS / 10)
            take_a_piece()
        with self._lock:
            for call, working in processes.rest():
                calls.take(call, working)

    def _next_piece(self) -> bytes:
        """One read empties the pipe."""
        try:
            return os.read(self._reader, _PIPE_BYTES)
        except BlockingIOError:
            return b""

    def close(self) -> None:
        """strace goes on for a server that has detached itself, and its writes then fail."""
        os.close(self._reader)
        os.close(self._writer)
