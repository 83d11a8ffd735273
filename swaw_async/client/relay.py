"""A call that the host has taken: its output comes here, and our signals go there."""

import os
import sys

from swaw_async.client import wire
from swaw_async.client.endpoint import Connection, receive_exactly
from swaw_async.client.streams import CLOSED_OUTPUT, interrupting_signals, signals, write_fully

if sys.platform != "win32":
    from swaw_async.client.job import ClientJob

_DESCRIPTORS = {wire.STDOUT: 1, wire.TEXT: 1, wire.STDERR: 2, wire.ERROR: 2}
# After an interrupt, a reader that takes two seconds over a mebibyte is no longer written to.
_TICK_SECONDS = 0.1
_STUCK_TICKS = 20
_PROGRESS_BYTES = 1024 * 1024
# After a second interrupt the modules are killed at once, so a host has little left to do.
_SILENT_TICKS = 30
_HOST_HANGS = (
    b"[ERROR] the host does not answer, so the Run may still be going; see `swaw host status`\n"
)
_HOST_ENDED = (
    b"[ERROR] the host ended before this call did; "
    b"`swaw runs list` shows what became of it, and `swaw runs resume` continues a Run\n"
)


class Relay:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._interrupts: list[int] = []
        # The host takes no interrupt before the request, so until then they wait here.
        self._held_back: list[bytes] = []
        self._has_sent_request = False
        self._closed: set[int] = set()
        self._writing: int | None = None
        self._blocked_ticks = self._silent_ticks = self._written = 0
        if sys.platform != "win32":
            self._job = ClientJob(self._send)

    def run(self, request: bytes, *, detaches: bool) -> int:
        """Sends the request, and returns the call's exit code."""
        for number in interrupting_signals():
            signals.signal(number, self._on_signal)
        if sys.platform == "win32":
            self._send(request)
        else:
            self._send(request + self._job.announcement())
            self._job.report_signals()
        self._has_sent_request = True
        for frame in self._held_back:
            self._send(frame)
        code = self._copy_interruptibly()
        if detaches and code == 0:
            return 0  # The Run goes on, whatever came too late to stop it.
        if sys.platform != "win32":
            self._job.end(self._interrupts)
        return 128 + self._interrupts[0] if self._interrupts else code

    def _send(self, data: bytes) -> None:
        try:
            self._connection.sendall(data)
        except OSError:  # Reading will tell whether the call had ended, or the host.
            return

    def _interrupt(self, number: int) -> None:
        self._interrupts.append(number)
        frame = wire.frame(wire.INTERRUPT, wire.u32(number))
        if self._has_sent_request:
            self._send(frame)
        else:
            self._held_back.append(frame)

    def _on_signal(self, number: int, _: object) -> None:
        self._interrupt(number)
        if sys.platform != "win32":
            signals.signal(signals.SIGALRM, self._on_tick)
            signals.setitimer(signals.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)

    def _is_stuck(self) -> bool:
        """Counts a tick, and says whether to give up on the reader that we are writing to."""
        if self._writing is not None and self._interrupts:
            self._blocked_ticks += 1 if len(self._interrupts) == 1 else 10
        return self._writing is not None and self._blocked_ticks >= _STUCK_TICKS

    def _exit_if_host_hangs(self) -> None:
        """Counts a tick, and exits if the host hangs. Otherwise only SIGKILL would end us."""
        if self._writing is None and len(self._interrupts) > 1:
            self._silent_ticks += 1
            if self._silent_ticks == _SILENT_TICKS:
                self._write(2, _HOST_HANGS)
                os._exit(128 + self._interrupts[0])

    if sys.platform == "win32":

        def _copy_interruptibly(self) -> int:
            """Copies on a thread, since no signal ends a blocked call to let a handler run."""
            import threading

            codes: list[int] = []
            copier = threading.Thread(target=lambda: codes.append(self._copy()), daemon=True)
            copier.start()
            while copier.is_alive() and not self._is_stuck():
                copier.join(_TICK_SECONDS)
                self._exit_if_host_hangs()
            return codes[0] if codes else 1

    else:

        def _on_tick(self, *_: object) -> None:
            if self._is_stuck() and self._writing is not None:
                # Python repeats the interrupted write, which then ends at once.
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._writing)
                self._blocked_ticks = 0
            self._exit_if_host_hangs()

        def _copy_interruptibly(self) -> int:
            signals.pthread_sigmask(signals.SIG_SETMASK, ())
            return self._copy()

    def _copy(self) -> int:
        """Writes out what the host sends, and returns the exit code that ends it."""
        connection = self._connection
        try:
            while True:
                kind, length = wire.read_header(receive_exactly(connection, wire.HEADER_SIZE))
                if kind == wire.RESULT:
                    return wire.read_u32(receive_exactly(connection, length))
                if sys.platform != "win32" and kind in ClientJob.KINDS:
                    self._job.obey(kind, receive_exactly(connection, length))
                    continue
                while length:  # Each piece is passed on as it comes, so nothing is joined.
                    if not (data := connection.recv(length)):
                        raise ConnectionResetError
                    length -= len(data)
                    self._silent_ticks = 0
                    if kind in _DESCRIPTORS:
                        self._write(_DESCRIPTORS[kind], data)
        except (OSError, wire.WireError):
            if sys.platform != "win32":
                self._job.restore_terminal()
            self._write(2, _HOST_ENDED)
            return 1

    def _write(self, descriptor: int, data: bytes) -> None:
        if descriptor in self._closed:
            return
        self._writing = descriptor
        if sys.platform != "win32" and descriptor == 1 and self._job.screen:
            self._job.screen.note(data)
        try:
            write_fully(descriptor, data)
        except OSError as error:
            self._on_write_error(descriptor, error)
        self._writing = None
        self._written += len(data)
        if self._written >= _PROGRESS_BYTES:
            self._blocked_ticks = self._written = 0

    def _on_write_error(self, descriptor: int, error: OSError) -> None:
        self._closed.add(descriptor)
        if not isinstance(error, BrokenPipeError):
            if descriptor == 2:
                return
            self._write(2, f"[ERROR] cannot write to stdout: {error.strerror}\n".encode())
        # Ctrl-C also ends the rest of a pipeline, which must not count as a second interrupt.
        if not self._interrupts:
            self._interrupt(CLOSED_OUTPUT)
