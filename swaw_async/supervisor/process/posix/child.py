"""One module's process on POSIX, from its spawn to its exit and the end of its output."""

import asyncio
import contextlib
import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

assert sys.platform != "win32"

from swaw_async.supervisor.process import base
from swaw_async.supervisor.process.posix.starter import Leader
from swaw_async.supervisor.process.posix.terminals import read_terminal
from swaw_async.supervisor.process.posix.usage import UsageMeter
from swaw_async.supervisor.process.posix.watchers import PortableWatcher
from swaw_async.system.pausing import current_pause
from swaw_async.system.processes import sessions, table

_SMALL_READ = 64 * 1024
_LARGE_READ = 1024 * 1024
# A terminal gives its contents in small pieces, and this many empty it.
_TERMINAL_READS = 256


@dataclass(eq=False)
class PosixChild:
    """A running module. Its spawner reaps the leader, some time after `on_ended`."""

    leader: Leader
    session: sessions.OwnedSession
    _pipes: dict[int, int]  # The stream that each open descriptor carries.
    _output: base.OutputSink
    _watcher: PortableWatcher
    _meter: UsageMeter
    _on_ended: Callable[["PosixChild"], None]
    _terminals: Collection[int] = ()  # Those of the descriptors that are no pipes.

    def __post_init__(self) -> None:
        self._read_size = _SMALL_READ
        self._exited = asyncio.Event()
        self._stopped = self._killed = self._is_draining = False
        self._pause = current_pause.get()

    def start_watching(self) -> None:
        self._meter.begin(self.session)
        self._watcher.watch_exit(self.leader, self._exited.set)
        for pipe in self._pipes:
            self._watcher.watch(pipe, self._read)
        if self._pause is not None:
            self._pause.follow(self._on_pause)

    def _on_pause(self, is_paused: bool) -> None:
        number = signal.SIGSTOP if is_paused else signal.SIGCONT
        self._signal_group(number)  # This also reaches a process that is just being forked.
        with contextlib.suppress(OSError):
            sessions.signal_sessions([self.session], number)

    def stop(self, force: bool) -> None:
        if self._exited.is_set() and not self._stopped:
            return
        self._stopped = True
        self._killed |= force
        # SIGCONT lets a suspended process act on the SIGTERM.
        signals = (signal.SIGKILL,) if force else (signal.SIGTERM, signal.SIGCONT)
        try:
            sessions.signal_sessions([self.session], *signals)
        except OSError:  # No descriptor is left for listing processes.
            self._signal_group(signals[0])

    def _signal_group(self, number: int) -> None:
        now = table.clock_ticks()
        with contextlib.suppress(OSError):
            if self.leader.holds_its_number():
                self.session.owned_at = now
                os.killpg(self.leader.pid, number)
                return
            # The group may be a stranger's by now, so each process needs a check.
            os.killpg(self.leader.pid, 0)  # It raises if there is none, which saves the search.
            for pid in sessions.possible_members([self.session]):
                with contextlib.suppress(ProcessLookupError):
                    if os.getpgid(pid) == self.leader.pid:
                        self.session.signal_member(pid, number)

    async def wait(self, *, for_all: bool = False) -> base.Ended:
        try:
            await self._exited.wait()
            if self._stopped or for_all:
                await self._wait_for_empty_session()
        finally:
            if self._pause is not None:
                self._pause.unfollow(self._on_pause)
            self._signal_group(signal.SIGKILL)
            status = self.leader.wait()
            usage = self._meter.end(self.session)
            if self.leader.pidfd is not None:
                self._watcher.unwatch(self.leader.pidfd)
                os.close(self.leader.pidfd)
                self.leader.pidfd = None
            self._on_ended(self)
            try:
                if self._pipes and self._exited.is_set():
                    await self._drain()
            finally:
                for pipe in list(self._pipes):
                    self._close(pipe)
        if status < 0:
            return base.Ended(128 - status, -status, self._stopped, usage)
        return base.Ended(status, None, self._stopped, usage)

    async def _wait_for_empty_session(self) -> None:
        """Waits for the whole session, whose members keep the grace time of a stop."""
        ours = [self.session]
        with contextlib.suppress(OSError):
            while self._stopped and not self._killed and sessions.signal_sessions(ours, 0):
                await asyncio.sleep(4 * base.POLL_SECONDS)
            deadline = time.monotonic() + base.KILL_SECONDS
            while sessions.signal_sessions(ours, signal.SIGKILL) and time.monotonic() < deadline:
                await asyncio.sleep(base.POLL_SECONDS)

    async def _drain(self) -> None:
        """Delivers the last output. One read empties a pipe, so the last round loses nothing."""
        deadline = time.monotonic() + base.DRAIN_SECONDS
        self._is_draining = True
        for pipe in list(self._pipes):
            self._watcher.unwatch(pipe)
            os.set_blocking(pipe, False)
            if pipe in self._terminals:
                self._drain_terminal(pipe)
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
            await asyncio.sleep(base.POLL_SECONDS)

    def _drain_terminal(self, master: int) -> None:
        """Takes what a terminal holds. It never reads as ended, since its maker keeps it open."""
        with contextlib.suppress(OSError):
            for _ in range(_TERMINAL_READS):
                self._output.write(self._pipes[master], read_terminal(master))
        self._close(master)

    def _read(self, pipe: int) -> None:
        try:
            data = (
                read_terminal(pipe) if pipe in self._terminals else os.read(pipe, self._read_size)
            )
        except BlockingIOError:  # Ctrl-C has emptied the terminal.
            return
        if not data:
            self._close(pipe)
            return
        if len(data) == self._read_size == _SMALL_READ and sys.platform == "linux":
            self._read_size = _LARGE_READ
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _LARGE_READ)
        if self._output.write(self._pipes[pipe], data):
            self._watcher.unwatch(pipe)
            self._output.when_ready(lambda: self._resume(pipe))

    def _resume(self, pipe: int) -> None:
        if pipe in self._pipes and not self._is_draining:
            self._watcher.watch(pipe, self._read)

    def _close(self, pipe: int) -> None:
        self._watcher.unwatch(pipe)
        del self._pipes[pipe]
        os.close(pipe)
