"""Runs a command line in this process, on its own streams and signals."""

import asyncio
import contextlib
import gc
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable

import anyio

from swaw_async.cli.console import Console, Interrupts, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.job import Job
from swaw_async.cli.main import Handler, run_command_line
from swaw_async.client import streams
from swaw_async.client.environment import given_environment
from swaw_async.client.options import CommandLine
from swaw_async.client.screen import Screen
from swaw_async.protocol.caller import Caller
from swaw_async.system.collector import allow_pauses
from swaw_async.system.lifetime import declare_one_call
from swaw_async.system.pausing import current_pause


class ThreadedOutlet:
    """Writes on a thread, so that a slow reader never holds up timeouts or interrupts."""

    def __init__(self, on_failure: Callable[[OSError], None], screen: Screen | None = None) -> None:
        self._screen = screen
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
        if stream == 1 and self._screen is not None:
            self._screen.note(data)
        try:
            streams.write_fully(stream, data)
        except OSError as error:
            self._closed.add(stream)
            if stream == 1 or isinstance(error, BrokenPipeError):
                self._loop.call_soon_threadsafe(self._on_failure, error)


def _deliver_signals(interrupts: Interrupts) -> None:
    loop = asyncio.get_running_loop()
    for number in streams.interrupting_signals():
        if sys.platform == "win32":
            signal.signal(number, lambda n, _: loop.call_soon_threadsafe(interrupts.deliver, n))
        else:
            loop.add_signal_handler(number, interrupts.deliver, number)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _open_job(screen: Screen | None) -> Job:
    """This process as the shell's job."""
    if sys.platform == "win32":
        return Job()
    from swaw_async.client import lending

    async def lend() -> list[int]:
        return lending.open_descriptors()

    def suspend(*_: object) -> None:
        job.pause.set(True)
        lending.suspend(
            screen, lambda is_in_foreground: loop.call_soon_threadsafe(job.go_on, is_in_foreground)
        )

    job = Job(lend, lending.stdin_is_a_stream(), lending.stdout_is_a_pipe())
    job.give_back = lending.give_back
    current_pause.set(job.pause)
    loop = asyncio.get_running_loop()
    if lending.can_be_suspended():
        loop.add_signal_handler(signal.SIGTSTP, suspend)
    loop.add_signal_handler(signal.SIGWINCH, job.resized)
    return job


async def _run(line: CommandLine, caller: Caller, handler: Handler | None) -> int:
    interrupts = Interrupts()

    def on_failure(error: OSError) -> None:
        if not isinstance(error, BrokenPipeError):
            console.err(f"[ERROR] cannot write to stdout: {error.strerror}")
        # Ctrl-C also ends the rest of a pipeline, which must not count as a second interrupt.
        if not interrupts.received:
            interrupts.deliver(streams.CLOSED_OUTPUT)

    screen = Screen() if os.isatty(1) else None
    console = Console(ThreadedOutlet(on_failure, screen), Terminal(*streams.measure_terminal()))
    job = _open_job(screen)
    _deliver_signals(interrupts)
    code = await run_command_line(Invocation(line, caller, console, interrupts, job=job), handler)
    with anyio.move_on_after(0.5):  # After an interrupt, a stuck reader is not waited for.
        await console.drain()
    if interrupts.received and handler is None:
        if sys.platform != "win32" and interrupts.received[0] == signal.SIGINT:
            from swaw_async.client.lending import die_of_ctrl_c

            die_of_ctrl_c(job.took_ctrl_c)
        os._exit(code)  # Python would wait for threads whose work was given up.
    return code


def run_in_process(line: CommandLine, handler: Handler | None = None) -> int:
    streams.fill_standard_descriptors()
    try:
        caller = Caller(os.getcwd(), given_environment())
    except FileNotFoundError:
        os.write(2, b"[ERROR] the current directory no longer exists; change to one that does\n")
        return 1
    # Planning allocates many objects and frees none, so frequent collections only cost time.
    gc.set_threshold(100_000, 50, 100)
    allow_pauses()
    if handler is None:  # Otherwise it may be a server.
        declare_one_call()
    code = anyio.run(_run, line, caller, handler)
    gc.freeze()  # The collection at exit would walk every object for nothing.
    return code
