"""Callbacks on the event loop. anyio would need a task for each, which costs far more."""

import asyncio
from collections.abc import Callable

Timer = asyncio.TimerHandle


def call_later(seconds: float, callback: Callable[..., object], *arguments: object) -> Timer:
    return asyncio.get_running_loop().call_later(seconds, callback, *arguments)


def call_soon(callback: Callable[..., object], *arguments: object) -> None:
    """Calls back in the loop's next round. A timer of no seconds would let other tasks go first."""
    asyncio.get_running_loop().call_soon(callback, *arguments)
