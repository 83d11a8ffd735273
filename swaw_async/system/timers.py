"""Callbacks on the event loop. anyio would need a task for each, which costs far more."""

import asyncio
import contextvars
from collections.abc import Callable

from swaw_async.system.pausing import current_pause


class Timer:
    """Calls back after some seconds, not counting those for which its call is paused."""

    def __init__(self, seconds: float, callback: Callable[[], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._callback = callback
        self._handle = self._loop.call_later(seconds, self._fire)
        self._left: float | None = None
        self._context = contextvars.copy_context()
        self._pause = current_pause.get()
        if self._pause is not None:
            self._pause.follow(self._on_pause)

    def when(self) -> float:
        """The loop's time at which it is due, if no further pause comes."""
        return self._handle.when() if self._left is None else self._loop.time() + self._left

    def cancel(self) -> None:
        self._handle.cancel()
        if self._pause is not None:
            self._pause.unfollow(self._on_pause)

    def _fire(self) -> None:
        self.cancel()
        self._callback()

    def _on_pause(self, is_paused: bool) -> None:
        if is_paused:
            self._left = self._handle.when() - self._loop.time()
            self._handle.cancel()
        elif self._left is not None:
            self._handle = self._loop.call_later(self._left, self._fire, context=self._context)
            self._left = None


def call_later(seconds: float, callback: Callable[..., object], *arguments: object) -> Timer:
    return Timer(seconds, lambda: callback(*arguments))


def call_soon(callback: Callable[..., object], *arguments: object) -> None:
    """Calls back in the loop's next round. A timer of no seconds would let other tasks go first."""
    asyncio.get_running_loop().call_soon(callback, *arguments)


def watch_readable(descriptor: int, callback: Callable[[], None]) -> None:
    asyncio.get_running_loop().add_reader(descriptor, callback)


def watch_writable(descriptor: int, callback: Callable[[], None]) -> None:
    asyncio.get_running_loop().add_writer(descriptor, callback)


def stop_watching(descriptor: int) -> None:
    loop = asyncio.get_running_loop()
    loop.remove_reader(descriptor)
    loop.remove_writer(descriptor)
