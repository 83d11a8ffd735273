"""Starts modules on POSIX, each as the leader of a session of its own."""

import asyncio
import contextlib
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator

assert sys.platform != "win32"

from swaw_async.protocol.records import STDERR, STDOUT
from swaw_async.supervisor.process.base import Command, OutputSink
from swaw_async.supervisor.process.posix.child import PosixChild
from swaw_async.supervisor.process.posix.guardian import Guardian
from swaw_async.supervisor.process.posix.starter import best_starter
from swaw_async.supervisor.process.posix.usage import UsageMeter
from swaw_async.supervisor.process.posix.watchers import best_watcher
from swaw_async.system.processes import notes, sessions, table

# Two pipes, a pidfd and two logs; the reserve covers a spawn, the records and hashing.
_DESCRIPTORS_PER_CHILD = 5
_DESCRIPTOR_RESERVE = 16
# Finding the empty sessions means listing all processes, so it is done for many at once. But
# their leaders count against the limit on processes meanwhile, so not for too many.
_REVIEW_SECONDS = 0.25
_REVIEW_EXITS = 64


class _LoopResources:
    """What the spawners of one event loop have in common."""

    def __init__(self) -> None:
        self.users = 0
        with contextlib.ExitStack() as stack:
            _stop_ignoring_signals(stack)
            self.null = os.open(os.devnull, os.O_RDONLY)
            stack.callback(os.close, self.null)
            self.watcher = stack.enter_context(contextlib.closing(best_watcher()))
            self.guardian = stack.enter_context(contextlib.closing(Guardian()))
            self.close = stack.pop_all().close


_shared: dict[asyncio.AbstractEventLoop, _LoopResources] = {}


def _stop_ignoring_signals(undo: contextlib.ExitStack) -> None:
    """Swaps each ignored signal for a handler that does nothing, which no child inherits."""
    if threading.current_thread() is not threading.main_thread():
        return
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # Popen restores them.
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
            undo.callback(signal.signal, number, signal.SIG_IGN)


class PosixSpawner:
    """Keeps each leader unreaped until its session is empty, so that the number stays ours."""

    def __init__(self, shared: _LoopResources) -> None:
        self._shared = shared
        self._starter = best_starter()
        self._meter = UsageMeter()
        self._locks: set[bytes] = set()
        self._unreaped: set[PosixChild] = set()
        self._ended: set[PosixChild] = set()
        self._exits_since_review = 0
        self._timer: asyncio.TimerHandle | None = None
        self._keep_note: Callable[[bytes], None] = lambda _: None

    def capacity(self) -> int | None:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if limit == resource.RLIM_INFINITY:
            return None
        try:
            in_use = len(os.listdir("/dev/fd"))
        except OSError:
            in_use = _DESCRIPTOR_RESERVE
        return max(1, (limit - in_use - _DESCRIPTOR_RESERVE) // _DESCRIPTORS_PER_CHILD)

    def guard(self, lock_descriptor: int) -> Callable[[], None]:
        key = self._shared.guardian.hold(lock_descriptor)
        self._locks.add(key)
        return lambda: self._release(key)

    def keep_notes(self, keep: Callable[[bytes], None]) -> None:
        self._keep_note = keep

    def _release(self, key: bytes) -> None:
        self._locks.remove(key)
        self._shared.guardian.release(key)

    def spawn(self, command: Command, output: OutputSink) -> PosixChild:
        guardian, streams = self._shared.guardian, command.streams
        stdin = self._shared.null if streams.stdin is None else streams.stdin
        reading_ends: dict[int, int] = {}
        writing_ends: list[int] = []
        terminals: list[int] = []
        try:
            for stream, pty in ((STDOUT, streams.stdout), (STDERR, streams.stderr)):
                if pty is None:
                    reader, writer = os.pipe()
                    reading_ends[reader] = stream
                    writing_ends.append(writer)
                    continue
                # One terminal for both streams is read once, as stdout.
                if stream == STDOUT or pty != streams.stdout:
                    terminals.append(os.dup(pty.master))
                    reading_ends[terminals[-1]] = stream
                writing_ends.append(os.dup(pty.slave))
            if (own := streams.controlling) and own not in (streams.stdout, streams.stderr):
                # It still carries the echo of keys, and what is written to /dev/tty.
                terminals.append(os.dup(own.master))
                reading_ends[terminals[-1]] = STDERR
            # SWAW_LOG differs for every attempt, so it tells this child from all others.
            variable = os.fsencode(f"SWAW_LOG={command.environment.get('SWAW_LOG')}")
            marks = table.encode_marks(writing_ends[0], variable)
            guardian.about_to_spawn(marks)
            self._keep_note(notes.about_to_spawn(marks))
            leader = self._starter.start(command, stdin, *writing_ends)
        except BaseException:
            for reader in reading_ends:
                os.close(reader)
            self._keep_note(notes.SPAWN_FAILED)
            guardian.spawn_failed()
            raise
        finally:
            for writer in writing_ends:
                os.close(writer)
        session = sessions.OwnedSession(leader.pid, table.clock_ticks(), marks)
        watcher = self._shared.watcher
        child = PosixChild(
            leader, session, reading_ends, output, watcher, self._meter, self._note_end, terminals
        )
        self._unreaped.add(child)  # Whatever fails from here on, `close` kills it.
        self._schedule_review()
        self._keep_note(notes.spawned(session))
        # An error would have the module started twice. The next guardian hears of it anyway.
        with contextlib.suppress(OSError):
            guardian.spawned(session)
        child.start_watching()
        return child

    def _note_end(self, child: PosixChild) -> None:
        if child not in self._unreaped:  # The spawner has been closed.
            return
        self._ended.add(child)
        with contextlib.suppress(OSError):
            self._shared.guardian.renew(child.session)
        self._exits_since_review += 1
        if self._exits_since_review >= _REVIEW_EXITS:
            self._review()

    def _schedule_review(self) -> None:
        if self._timer is None and self._unreaped:
            self._timer = asyncio.get_running_loop().call_later(_REVIEW_SECONDS, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self._review()
        with contextlib.suppress(OSError):
            # Our death lets the leaders be reaped, so the guardian needs recent evidence.
            for child in self._unreaped:
                child.session.check_member(child.leader.pid)
                self._shared.guardian.renew(child.session)
        self._schedule_review()

    def _review(self) -> None:
        """Reaps the leaders of the sessions that have become empty."""
        self._exits_since_review = 0
        with contextlib.suppress(OSError):
            occupied = set()
            members = sessions.possible_members(child.session for child in self._ended)
            for pid, session in members.items():
                if pid == session.number or session in occupied:
                    continue
                session.check_member(session.number)  # The leader is evidence for the others.
                if session.check_member(pid):
                    occupied.add(session)
            # Even an empty note finds out whether the guardian has been killed, and replaces it.
            self._reap({child for child in self._ended if child.session not in occupied})

    def _reap(self, children: set[PosixChild]) -> None:
        self._ended -= children
        self._unreaped -= children
        if children:
            self._keep_note(notes.emptied(child.session for child in children))
        try:
            # The guardian must hear first. This fails only if there is none and none can start.
            self._shared.guardian.forget([child.session for child in children])
        finally:
            for child in children:
                child.leader.reap()

    def close(self) -> None:
        self._meter.close()
        if self._timer is not None:
            self._timer.cancel()
        sessions.kill_sessions([child.session for child in self._unreaped], seconds=1)
        self._reap(set(self._unreaped))
        for key in list(self._locks):
            self._release(key)


@contextlib.contextmanager
def open_platform_spawner() -> Iterator[PosixSpawner]:
    loop = asyncio.get_running_loop()
    if loop not in _shared:
        _shared[loop] = _LoopResources()
    shared = _shared[loop]
    shared.users += 1
    try:
        with contextlib.closing(PosixSpawner(shared)) as spawner:
            yield spawner
    finally:
        shared.users -= 1
        if not shared.users:
            _shared.pop(loop).close()
