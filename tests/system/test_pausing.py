"""A pause holds the timers of one call, and no others."""

import asyncio
import contextvars

import pytest

from swaw_async.system.pausing import Pause, current_pause
from swaw_async.system.timers import call_later


@pytest.mark.asyncio
async def test_a_timer_of_a_paused_call_waits_while_a_later_one_of_another_call_fires():
    pause, held, other = Pause(), asyncio.Event(), asyncio.Event()
    call = contextvars.copy_context()
    call.run(current_pause.set, pause)
    call.run(call_later, 0.001, held.set)
    pause.set(True)
    call_later(0.02, other.set)
    await other.wait()
    assert not held.is_set()
    pause.set(False)
    await held.wait()
