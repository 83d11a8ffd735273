"""`--watch`: shows each round as any other Run, and ends them all at an interrupt."""

import argparse
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import anyio

from swaw_async import DataHome, Plan
from swaw_async.api.watching.front import Rest
from swaw_async.api.watching.loop import Watch
from swaw_async.cli.console import Console, Interrupts
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.run.execute import run_plan
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.wording import some_of


class _RoundConsole(Console):
    """Leaves out of a Run's summary what is of no use in a watch.

    That is all of it if the round is cancelled. Of a Run that outlasts its round, only an error
    is still news by its end.
    """

    def __init__(self, console: Console) -> None:
        self._console = console
        self.is_cancelled = self.is_outlasting = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._console, name)

    def err(self, text: str) -> None:
        lines = text.split("\n")
        if self.is_outlasting:
            lines = [line for line in lines if line.startswith("[ERROR]")]
        if lines and not self.is_cancelled:
            self._console.err("\n".join(lines))


class _CommandLineFront:
    def __init__(self, call: Invocation) -> None:
        self._call = call
        # Those of each Run under way, the oldest first.
        self._interrupts: list[Interrupts] = []
        self._console = _RoundConsole(call.console)

    def pass_on_interrupts(self) -> None:
        """The first ends the Runs in turn from the newest, which may use older ones' services."""
        received = self._call.interrupts.received
        for interrupts in self._interrupts if len(received) > 1 else self._interrupts[-1:]:
            if len(interrupts.received) < len(received):
                interrupts.deliver(received[-1])

    async def carry_out(
        self, home: DataHome, plan: Plan, changed: Sequence[str], is_confirmed: bool
    ) -> None:
        if self._call.interrupts.received:
            return
        if changed:
            self._call.console.err(f"\n[WATCH] changed: {some_of(changed)}")
        self._console = _RoundConsole(self._call.console)
        call = replace(self._call, interrupts=Interrupts(), console=self._console)
        call.interrupts.on_each = partial(self._pass_up, call.interrupts)
        if is_confirmed:
            call.options = argparse.Namespace(**vars(call.options) | {"yes": True})
        self._interrupts.append(call.interrupts)
        try:
            # Until a Run has started, as at a question, an interrupt ends the round at once.
            with anyio.CancelScope() as scope, call.interrupts.handled_by(scope.cancel):
                await run_plan(call, home, plan)
        finally:
            self._interrupts.remove(call.interrupts)
            self.pass_on_interrupts()

    def _pass_up(self, interrupts: Interrupts) -> None:
        """Ctrl-C at a task that has the keyboard comes to its Run first."""
        if len(interrupts.received) > len(self._call.interrupts.received):
            self._call.interrupts.deliver(interrupts.received[-1])

    def cancelling(self, changed: Sequence[str]) -> None:
        if not self._console.is_cancelled:
            self._console.is_cancelled = True
            cause = some_of(changed) if changed else "a declaration"
            self._call.console.err(f"[WATCH] cancelling what a change to {cause} has made stale")

    def outlasting(self) -> None:
        self._console.is_outlasting = True

    def waiting(self, rest: Rest) -> None:
        lists = (
            ("failed", rest.failed),
            ("down until the next round", rest.down),
            ("up", rest.up),
            ("taken for a task's own writes", rest.passed_over),
            ("taken for a task's own writes, with a round once they stop", rest.deferred),
        )
        state = "".join(f"{title}: {some_of(ids)}; " for title, ids in lists if ids)
        if rest.is_refused:
            state = f"nothing runs until that error is mended; {state}"
        self._call.console.err(f"[WATCH] {state}waiting for changes; Ctrl-C ends")

    def refused(self, refusal: Refusal) -> None:
        for line in refusal.lines():
            self._call.console.err(f"[ERROR] {line}")
        if self._call.options.json:
            self._call.console.json(refusal.to_json(), indent=None)

    def note(self, message: str) -> None:
        self._call.console.err(f"[NOTE] {message}")


async def watch(call: Invocation, home: DataHome, make_plan: Callable[[], Awaitable[Plan]]) -> int:
    if call.options.detach:
        raise refuse("usage", "--watch goes on until you interrupt it; leave out --detach")
    if call.given("stdin").get("stdin"):
        raise refuse("usage", "only one round of --watch could read stdin; leave out --stdin")
    if call.options.audit:
        raise refuse("usage", "an audit reuses nothing, and a watch does; leave out one of them")
    front = _CommandLineFront(call)
    watching = Watch(home, call.caller, make_plan, front)

    def interrupt() -> None:
        watching.stop()
        front.pass_on_interrupts()

    with call.interrupts.handled_by(interrupt):
        await watching.run()
    return 0
