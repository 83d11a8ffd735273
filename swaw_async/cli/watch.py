"""`--watch`: shows each round as any other Run, and ends them all at an interrupt."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from swaw_async import DataHome, Plan
from swaw_async.api.watching import Watch
from swaw_async.cli.console import Interrupts
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.run.execute import run_plan
from swaw_async.protocol.errors import Refusal, refuse
from swaw_async.protocol.wording import some_of


class _CommandLineFront:
    def __init__(self, call: Invocation) -> None:
        self._call = call
        # Each Run under way has its own, as several may have to hear of one interrupt.
        self._interrupts: list[Interrupts] = []

    def interrupt(self) -> None:
        for interrupts in self._interrupts:
            interrupts.deliver(self._call.interrupts.received[-1])

    async def carry_out(self, home: DataHome, plan: Plan, changed: Sequence[str]) -> None:
        if self._call.interrupts.received:
            return
        if changed:
            self._call.console.err(f"\n[WATCH] changed: {some_of(changed)}")
        self._interrupts.append(interrupts := Interrupts())
        try:
            await run_plan(replace(self._call, interrupts=interrupts), home, plan)
        finally:
            self._interrupts.remove(interrupts)

    def waiting(self) -> None:
        self._call.console.err("[WATCH] waiting for changes; Ctrl-C ends")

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
    front = _CommandLineFront(call)
    watching = Watch(home, call.caller, make_plan, front)

    def interrupt() -> None:
        watching.stop()
        front.interrupt()

    with call.interrupts.handled_by(interrupt):
        await watching.run()
    return 0
