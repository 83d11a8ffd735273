"""One module's process on Windows, from its spawn until its job is empty."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

assert sys.platform == "win32"

import _winapi

import win32event

from swaw_async.supervisor.process import base
from swaw_async.supervisor.process.windows.jobs import JobObject
from swaw_async.supervisor.process.windows.output import OutputPipe

# The code that a killed module has on POSIX.
_KILLED_CODE = 137
_GRACE_POLL_MS = 20


@dataclass(eq=False)
class WindowsChild:
    """A running module. Its I/O is done on the event loop, and a thread only waits for handles."""

    _job: JobObject
    _process: int
    _pipes: list[OutputPipe]
    _output: base.OutputSink
    _interrupt: Callable[[JobObject], None]
    _on_closed: Callable[["WindowsChild"], None]

    def __post_init__(self) -> None:
        self._waiter = ThreadPoolExecutor(1, "swaw-child")
        self._woken: Any = win32event.CreateEvent(None, False, False, None)
        self._paused = self._stopped = self._killed = self._closed = False

    def _has_exited(self) -> bool:
        return not _winapi.WaitForSingleObject(self._process, 0)

    def stop(self, force: bool) -> None:
        if self._closed or self._killed or (self._has_exited() and not self._stopped):
            return
        self._stopped = True
        if not force:
            with contextlib.suppress(OSError):  # If it cannot be asked, it is killed.
                self._interrupt(self._job)
                return
        self._kill()

    def _kill(self) -> None:
        self._killed = True
        self._job.kill(_KILLED_CODE)

    async def wait(self, *, for_all: bool = False) -> base.Ended:
        """It always waits for the whole job, which costs nothing here."""
        try:
            while not self._has_exited():
                await self._pass_output([self._process], _winapi.INFINITE)
            # A wrapper may die at once, while what it started still uses its grace time.
            while self._stopped and not self._killed and not self._job.is_empty():
                await self._pass_output([], _GRACE_POLL_MS)
            self._kill()
            deadline = time.monotonic() + base.KILL_SECONDS
            while not self._job.is_empty() and time.monotonic() < deadline:
                await asyncio.sleep(base.POLL_SECONDS)
            await self._drain()
            code = _winapi.GetExitCodeProcess(self._process)
            return base.Ended(code, None, self._stopped, self._job.usage())
        finally:
            self.close()

    async def _pass_output(self, handles: list[int], milliseconds: int) -> None:
        """Waits for output or one of the handles, and delivers what has come."""
        reads = [] if self._paused else [pipe.begin_read() for pipe in self._pipes]
        handles = [*handles, int(self._woken), *filter(None, reads)]
        await asyncio.get_running_loop().run_in_executor(
            self._waiter, _winapi.WaitForMultipleObjects, handles, False, milliseconds
        )
        congested = [self._deliver(pipe) for pipe in self._pipes]
        if any(congested) and not self._paused:
            self._paused = True
            self._output.when_ready(self._resume)

    def _deliver(self, pipe: OutputPipe) -> bool:
        """Passes on what has arrived, and says whether the sink asks for a pause."""
        data = pipe.take()
        return bool(data) and self._output.write(pipe.stream, data)

    def _resume(self) -> None:
        self._paused = False
        if not self._closed:
            win32event.SetEvent(self._woken)

    async def _drain(self) -> None:
        """Delivers the last output. Two reads empty a pipe, so the last round loses nothing."""
        deadline = time.monotonic() + base.DRAIN_SECONDS
        while True:
            for pipe in self._pipes * 3:
                pipe.begin_read()
                self._deliver(pipe)
            if not any(pipe.is_open for pipe in self._pipes) or time.monotonic() > deadline:
                return
            await asyncio.sleep(base.POLL_SECONDS)

    def close(self) -> None:
        """Kills whatever still runs."""
        if self._closed:
            return
        self._closed = True
        self._kill()
        # The thread must have left its wait before the handles close.
        win32event.SetEvent(self._woken)
        self._waiter.shutdown()
        _winapi.WaitForSingleObject(self._process, 1000)
        for pipe in self._pipes:
            pipe.close()
        _winapi.CloseHandle(self._process)
        self._woken.close()
        self._job.close()
        self._on_closed(self)
