"""Starts modules on POSIX, each as the leader of a session of its own."""

import asyncio
import contextlib
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Iterator

assert sys.platform != "win32"

from swaw_async.protocol.records import STDERR, STDOUT
from swaw_async.supervisor.process.base import Command, OutputSink
from swaw_async.supervisor.process.posix.child import PosixChild
from swaw_async.supervisor.process.posix.guardian import Guardian
from swaw_async.supervisor.process.posix.sessions import living_members, signal_sessions
from swaw_async.supervisor.process.posix.starter import best_starter
from swaw_async.supervisor.process.posix.watchers import best_watcher

# Two pipes, a pidfd and two logs; the reserve covers a spawn, the records and hashing.
_DESCRIPTORS_PER_CHILD = 5
_DESCRIPTOR_RESERVE = 16
_REVIEW_SECONDS = 0.25


class _Shared:
    """What the spawners of one event loop have in common."""

    def __init__(self) -> None:
        self.users = 0
        with contextlib.ExitStack() as stack:
            stack.enter_context(_no_ignored_signals())
            self.null = os.open(os.devnull, os.O_RDONLY)
            stack.callback(os.close, self.null)
            self.watcher = stack.enter_context(contextlib.closing(best_watcher()))
            self.guardian = stack.enter_context(contextlib.closing(Guardian()))
            self.close = stack.pop_all().close


_shared: dict[asyncio.AbstractEventLoop, _Shared] = {}


@contextlib.contextmanager
def _no_ignored_signals() -> Iterator[None]:
    """A child inherits an ignored signal, but not a handler that does nothing."""
    restored_by_popen = (signal.SIGPIPE, signal.SIGXFSZ)
    ignored = [
        number
        for number in signal.valid_signals()
        if signal.getsignal(number) == signal.SIG_IGN and number not in restored_by_popen
        if threading.current_thread() is threading.main_thread()
    ]
    for number in ignored:
        signal.signal(number, lambda *_: None)
    try:
        yield
    finally:
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)


class PosixSpawner:
    def __init__(self, shared: _Shared) -> None:
        self._shared = shared
        self._starter = best_starter()
        self._lock: bytes | None = None
        self._running: set[int] = set()
        # Sessions whose leader has ended, and which may still have members.
        self._ended: set[int] = set()
        self._review: asyncio.TimerHandle | None = None

    def capacity(self) -> int | None:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if limit == resource.RLIM_INFINITY:
            return None
        try:
            in_use = len(os.listdir("/dev/fd"))
        except OSError:
            in_use = _DESCRIPTOR_RESERVE
        return max(1, (limit - in_use - _DESCRIPTOR_RESERVE) // _DESCRIPTORS_PER_CHILD)

    def guard(self, lock_descriptor: int) -> None:
        self._lock = self._shared.guardian.hold(lock_descriptor)

    def spawn(self, command: Command, output: OutputSink) -> PosixChild:
        guardian, pid = self._shared.guardian, 0
        ends = list(os.pipe())
        try:
            ends += os.pipe()
            # SWAW_LOG differs for every attempt, so it tells this child from all others.
            mark = os.fsencode(f"SWAW_LOG={command.environment.get('SWAW_LOG')}")
            guardian.about_to_spawn(ends[1], mark)
            process = self._starter.start(command, self._shared.null, ends[1], ends[3])
            pid = process.pid
        finally:
            for end in ends[1::2] if pid else ends:
                os.close(end)
            guardian.spawned(pid)
        self._running.add(pid)
        self._ended.discard(pid)
        self._schedule_review()
        pipes = {ends[0]: STDOUT, ends[2]: STDERR}
        return PosixChild(process, pipes, output, self._shared.watcher, self._reaped)

    def _reaped(self, session: int) -> None:
        self._running.discard(session)
        self._ended.add(session)
        self._schedule_review()

    def _schedule_review(self) -> None:
        if self._review is None and (self._running or self._ended):
            loop = asyncio.get_running_loop()
            self._review = loop.call_later(_REVIEW_SECONDS, self._forget_empty_sessions)

    def _forget_empty_sessions(self) -> None:
        """An empty session's number can pass to a stranger, whom the sweep must not hit."""
        self._review = None
        with contextlib.suppress(OSError):
            living = living_members(self._ended).values() if self._ended else ()
            empty = self._ended.difference(living)
            self._ended -= empty
            # Even an empty note finds out whether the guardian has been killed, and replaces it.
            self._shared.guardian.forget(empty)
        self._schedule_review()

    def close(self) -> None:
        if self._review is not None:
            self._review.cancel()
        sessions = self._running | self._ended
        deadline = time.monotonic() + 1
        while sessions and signal_sessions(sessions, signal.SIGKILL):
            if time.monotonic() > deadline:
                break
            time.sleep(0.001)
        self._shared.guardian.forget(sessions)
        if self._lock is not None:
            self._shared.guardian.release(self._lock)


@contextlib.contextmanager
def open_platform_spawner() -> Iterator[PosixSpawner]:
    loop = asyncio.get_running_loop()
    shared = _shared[loop] = _shared.get(loop) or _Shared()
    shared.users += 1
    try:
        with contextlib.closing(PosixSpawner(shared)) as spawner:
            yield spawner
    finally:
        shared.users -= 1
        if not shared.users:
            _shared.pop(loop).close()
