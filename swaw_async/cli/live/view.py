"""The live view of a subtree's Run, kept beneath the lines that scroll by.

Between frames the cursor rests, visible, on an empty line above the view. So erasing needs no
count of lines, which a resize or an echoed key would spoil, and a killed process leaves the
terminal in no special state.
"""

import contextlib
import itertools
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping

import anyio

from swaw_async import Run
from swaw_async.cli.invocation import Invocation
from swaw_async.protocol.events import Updates
from swaw_async.protocol.records import STDERR, STDOUT
from swaw_async.reports.escapes import safe_for_terminal
from swaw_async.reports.progress import Progress

_FRAME_SECONDS = 0.1
# A shorter Run shows no view, and does not pay for importing rich.
_FIRST_FRAME_SECONDS = 0.25
_ERASE = b"\r\x1b[J"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"
# The forecast may take this share of the time, since its cost grows with the plan.
_FORECAST_SHARE = 0.02
# A redirected stdout may lead to this terminal too, as with `| tee`. So it is written in bursts,
# and the view steps aside for each.
_FRAMES_PER_BURST = 5
_BURST_SECONDS = 0.02
_MOST_HELD = 4 * 1024 * 1024


def can_show_live(call: Invocation) -> bool:
    environment = call.caller.environment
    # The old Windows console prints escape sequences instead of obeying them.
    is_known = sys.platform != "win32" or bool({"WT_SESSION", "TERM"} & environment.keys())
    is_dumb = environment.get("TERM") in ("dumb", "unknown")
    return call.console.terminal.stderr and is_known and not is_dumb


def _uses_utf8(environment: Mapping[str, str]) -> bool:
    locale = next(filter(None, map(environment.get, ("LC_ALL", "LC_CTYPE", "LANG"))), "")
    return "utf8" in locale.lower().replace("-", "")


class LiveView:
    """Shows a Run's progress at the foot of the terminal. All lines must go through `write`."""

    def __init__(self, call: Invocation, run: Run, write: Callable[[int, bytes], None]) -> None:
        self._console, self._job = call.console, call.job
        self._environment = call.caller.environment
        self._run, self._write = run, write
        self._colour = not self._environment.get("NO_COLOR")
        self._progress = Progress(run.plan)
        self._began = time.monotonic()
        self._frame = b""
        self._is_drawn = False
        self._held = bytearray()
        self._end: float | None = None
        self._forecast_due = 0.0

    async def show(self, batch: Updates) -> None:
        self._progress.take(batch)

    def write(self, stream: int, lines: bytes) -> None:
        if stream == STDOUT and not self._console.terminal.stdout:
            self._held += lines
            if not self._is_drawn or len(self._held) > _MOST_HELD:
                self._write_held_output()
            return
        lines = safe_for_terminal(lines, colour=self._colour)
        if stream == STDERR:
            erase = _ERASE if self._is_drawn else b""
            self._write(STDERR, erase + lines + self._frame)
        else:
            self._erase()
            self._write(stream, lines)
            self._write(STDERR, self._frame)
        self._is_drawn = bool(self._frame)

    def _write_held_output(self) -> None:
        self._erase()
        self._frame = b""
        if self._held:
            self._write(STDOUT, bytes(self._held))
            self._held.clear()

    def _erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            self._console.write(STDERR, _ERASE)

    @contextlib.asynccontextmanager
    async def shown(self) -> AsyncIterator[None]:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._animate)
                yield
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            self._write_held_output()

    async def _animate(self) -> None:
        await anyio.sleep(_FIRST_FRAME_SECONDS)
        from swaw_async.cli.live.frame import Painter

        painter = Painter(colour=self._colour, unicode=_uses_utf8(self._environment))
        for number in itertools.count():
            while self._job.pause.is_paused or not self._job.is_in_foreground:
                self._is_drawn = False  # The shell has written over it.
                self._write_held_output()
                await anyio.sleep(_FRAME_SECONDS)
            if self._held and number % _FRAMES_PER_BURST == 0:
                self._write_held_output()
                await self._console.drain()
                await anyio.sleep(_BURST_SECONDS)
            now = time.monotonic()
            left = self._time_left(now)
            lines = painter.paint(self._console.terminal, self._progress, now - self._began, left)
            # Without wrapping, the way back up is known even if the terminal has got narrower.
            body = "".join(f"\r\n{line}" for line in lines)
            self._frame = f"{_NO_WRAP}{body}{_WRAP}\r\x1b[{len(lines)}A".encode()
            self._write(STDERR, _ERASE + self._frame)
            self._is_drawn = True
            await self._console.drain()  # Frames must not pile up before a stopped terminal.
            await anyio.sleep(_FRAME_SECONDS)

    def _time_left(self, now: float) -> float | None:
        """The seconds left, judged by earlier Runs, or without any by the pace of this one."""
        if now >= self._forecast_due:
            left, progress = self._run.time_left(), self._progress
            self._forecast_due = now + max(1.0, (time.monotonic() - now) / _FORECAST_SHARE)
            # The pace says little until a few rounds of nodes have ended.
            if left is None and progress.executed >= 3 * max(1, len(progress.running)):
                left = (now - self._began) * (progress.total - progress.ended) / progress.executed
            self._end = now + left if left else None
        return None if self._end is None else max(0.0, self._end - now)
