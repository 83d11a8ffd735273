"""Where a command writes, and how it hears of interrupts."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from swaw_async.protocol.errors import printable
from swaw_async.protocol.records import STDERR, STDOUT

# `timeout` and its like signal a process and then its group, and mean one request by that.
_ECHO_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Terminal:
    """The caller's terminal, if stdout or stderr is one."""

    stdout: bool = False
    stderr: bool = False
    columns: int = 80
    rows: int = 24


class Outlet(Protocol):
    """The caller's stdout and stderr: this process's own, or a connection to a client."""

    def write(self, stream: int, data: bytes, *, is_text: bool) -> None:
        """Queues bytes, in order across both streams. Never blocks and never raises."""

    async def drain(self) -> None:
        """Waits until the reader has caught up, or has gone."""


class Console:
    def __init__(self, outlet: Outlet, terminal: Terminal) -> None:
        self._outlet = outlet
        self.terminal = terminal

    def write(self, stream: int, data: bytes) -> None:
        """A module's bytes, as they are."""
        self._outlet.write(stream, data, is_text=False)

    def out(self, text: str) -> None:
        """Lines for stdout. Control characters in them are shown, not sent."""
        self._outlet.write(STDOUT, printable(text).encode() + b"\n", is_text=True)

    def err(self, text: str) -> None:
        self._outlet.write(STDERR, printable(text).encode() + b"\n", is_text=True)

    def json(self, document: object, *, indent: int | None = 2) -> None:
        text = json.dumps(document, indent=indent)
        self._outlet.write(STDOUT, text.encode() + b"\n", is_text=True)

    async def drain(self) -> None:
        await self._outlet.drain()


class Interrupts:
    """Passes on requests to stop: signals, a closed stdout or a lost client, by signal number."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self.on_each: Callable[[], None] | None = None
        self._last_at = 0.0
        self._handlers: list[Callable[[], None]] = []

    def deliver(self, signal_number: int) -> None:
        now = time.monotonic()
        if self.received[-1:] == [signal_number] and now - self._last_at < _ECHO_SECONDS:
            return
        self._last_at = now
        self.received.append(signal_number)
        if self.on_each is not None:
            self.on_each()
        if self._handlers:
            self._handlers[-1]()

    @contextlib.contextmanager
    def handled_by(self, handler: Callable[[], None]) -> Iterator[None]:
        """Sends interrupts to this handler during the block, including any that came before."""
        self._handlers.append(handler)
        try:
            for _ in self.received:
                handler()
            yield
        finally:
            self._handlers.pop()

    @property
    def exit_code(self) -> int | None:
        return 128 + self.received[0] if self.received else None
