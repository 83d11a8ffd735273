"""One module's process on POSIX, from its spawn to its reaping."""

import asyncio
import contextlib
import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable

assert sys.platform != "win32"

from swaw_async.supervisor.process.base import Ended, OutputSink
from swaw_async.supervisor.process.posix.sessions import signal_sessions
from swaw_async.supervisor.process.posix.starter import Process
from swaw_async.supervisor.process.posix.watchers import PortableWatcher

_SMALL_READ = 64 * 1024
_LARGE_READ = 1024 * 1024
# How long the pipes may stay open after the exit, held by something outside the process group.
_DRAIN_SECONDS = 0.1
_KILL_SECONDS = 5.0
_POLL_SECONDS = 0.005


class PosixChild:
    def __init__(
        self,
        process: Process,
        pipes: dict[int, int],
        output: OutputSink,
        watcher: PortableWatcher,
        on_reaped: Callable[[int], None],
    ) -> None:
        self._process = process
        self._pipes = pipes
        self._output = output
        self._watcher = watcher
        self._on_reaped = on_reaped
        self._read_size = _SMALL_READ
        self._exited = asyncio.Event()
        self._stopped = self._killed = False
        watcher.watch_exit(process, self._exited.set)
        for pipe in pipes:
            watcher.watch(pipe, self._read)

    def stop(self, force: bool) -> None:
        if self._exited.is_set() and not self._stopped:
            return
        self._stopped = True
        self._killed |= force
        # SIGCONT lets a suspended process act on the SIGTERM.
        signals = (signal.SIGKILL,) if force else (signal.SIGTERM, signal.SIGCONT)
        try:
            signal_sessions((self._process.pid,), *signals)
        except OSError:  # No descriptor is left for listing processes.
            self._signal_group(signals[0])

    def _signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    async def wait(self) -> Ended:
        try:
            await self._exited.wait()
            if self._stopped:
                await self._outlast_session()
        finally:
            # Until it is reaped, the leader keeps its number from being given to a stranger.
            self._signal_group(signal.SIGKILL)
            status = self._process.wait()
            self._on_reaped(self._process.pid)
            try:
                if self._pipes and self._exited.is_set():
                    await self._drain()
            finally:
                for pipe in list(self._pipes):
                    self._close(pipe)
        if status < 0:
            return Ended(128 - status, -status, self._stopped)
        return Ended(status, None, self._stopped)

    async def _outlast_session(self) -> None:
        """A wrapper may die at once, while what it started still uses its grace time."""
        session = (self._process.pid,)
        with contextlib.suppress(OSError):
            while not self._killed and signal_sessions(session, 0):
                await asyncio.sleep(4 * _POLL_SECONDS)
            deadline = time.monotonic() + _KILL_SECONDS
            while signal_sessions(session, signal.SIGKILL) and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)

    async def _drain(self) -> None:
        """One read takes all that a pipe holds, so even the last round loses nothing written."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        for pipe in self._pipes:
            self._watcher.unwatch(pipe)
            os.set_blocking(pipe, False)
        while True:
            for pipe in list(self._pipes):
                with contextlib.suppress(BlockingIOError):
                    for _ in range(2):
                        if not (data := os.read(pipe, _LARGE_READ)):
                            self._close(pipe)
                            break
                        self._output.write(self._pipes[pipe], data)
            if not self._pipes or time.monotonic() > deadline:
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _read(self, pipe: int) -> None:
        data = os.read(pipe, self._read_size)
        if not data:
            return self._close(pipe)
        if len(data) == self._read_size == _SMALL_READ and sys.platform == "linux":
            self._read_size = _LARGE_READ
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _LARGE_READ)
        if self._output.write(self._pipes[pipe], data):
            self._watcher.unwatch(pipe)
            self._output.when_ready(lambda: self._resume(pipe))
        return None

    def _resume(self, pipe: int) -> None:
        if pipe in self._pipes and os.get_blocking(pipe):
            self._watcher.watch(pipe, self._read)

    def _close(self, pipe: int) -> None:
        self._watcher.unwatch(pipe)
        del self._pipes[pipe]
        os.close(pipe)
