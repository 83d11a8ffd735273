"""Runs a command line in this process, on its own streams and signals."""

import asyncio
import contextlib
import gc
import os
import queue
import select
import signal
import sys
import threading
from collections.abc import Callable

import anyio

from swaw_async.cli.console import Console, Interrupts, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.main import Command, run_command_line
from swaw_async.client.options import CommandLine
from swaw_async.protocol.caller import Caller

_SIGPIPE = 13
_INTERRUPTS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


class ThreadedOutlet:
    """Writes on a thread, so that a slow reader never holds up timeouts or interrupts."""

    def __init__(self, on_failure: Callable[[OSError], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_failure = on_failure
        self._queue: queue.SimpleQueue[tuple[int, bytes] | asyncio.Event] = queue.SimpleQueue()
        self._closed: set[int] = set()
        threading.Thread(target=self._pump, name="swaw-output", daemon=True).start()

    def write(self, stream: int, data: bytes, *, is_text: bool) -> None:
        self._queue.put((stream, data))

    async def drain(self) -> None:
        self._queue.put(reached := asyncio.Event())
        await reached.wait()

    def _pump(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed: we are exiting.
            while True:
                item = self._queue.get()
                if isinstance(item, asyncio.Event):
                    self._loop.call_soon_threadsafe(item.set)
                elif item[0] not in self._closed:
                    self._write(*item)

    def _write(self, stream: int, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(stream, rest) :]
            except BlockingIOError:  # Whoever shares the descriptor made it non-blocking.
                select.select([], [stream], [])
            except OSError as error:
                self._closed.add(stream)
                if stream == 1 or isinstance(error, BrokenPipeError):
                    self._loop.call_soon_threadsafe(self._on_failure, error)
                return


def _terminal() -> Terminal:
    for descriptor in (2, 1):
        with contextlib.suppress(OSError):
            columns, rows = os.get_terminal_size(descriptor)
            return Terminal(os.isatty(1), os.isatty(2), columns or 80, rows or 24)
    return Terminal()


def _deliver_signals(interrupts: Interrupts) -> None:
    loop = asyncio.get_running_loop()
    for number in (getattr(signal, name) for name in _INTERRUPTS if hasattr(signal, name)):
        if sys.platform == "win32":
            signal.signal(number, lambda n, _: loop.call_soon_threadsafe(interrupts.deliver, n))
        elif number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            loop.add_signal_handler(number, interrupts.deliver, number)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_SETMASK, ())


async def _run(line: CommandLine, caller: Caller, command: Command | None) -> int:
    interrupts = Interrupts()

    def on_failure(error: OSError) -> None:
        if not isinstance(error, BrokenPipeError):
            console.err(f"[ERROR] cannot write to stdout: {error.strerror}")
        # Ctrl-C also ends the rest of a pipeline, which must not count as a second interrupt.
        if not interrupts.received:
            interrupts.deliver(_SIGPIPE)

    console = Console(ThreadedOutlet(on_failure), _terminal())
    _deliver_signals(interrupts)
    code = await run_command_line(Invocation(line, caller, console, interrupts), command)
    with anyio.move_on_after(0.5):  # After an interrupt, a stuck reader is not waited for.
        await console.drain()
    return code


def run_in_process(line: CommandLine, command: Command | None = None) -> int:
    # A closed standard descriptor would be reused for the journal, and then written to.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    try:
        caller = Caller.current()
    except FileNotFoundError:
        os.write(2, b"[ERROR] the current directory no longer exists; change to one that does\n")
        return 1
    # Planning allocates many objects and frees none, so frequent collections only cost time.
    gc.set_threshold(100_000, 50, 100)
    return anyio.run(_run, line, caller, command)
