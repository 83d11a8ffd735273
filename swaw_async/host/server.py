"""A host's life: which calls it takes, and when it leaves."""

import asyncio
import contextlib
import gc
import os
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import swaw_async
from swaw_async.cli.console import Interrupts
from swaw_async.client import wire
from swaw_async.client.endpoint import endpoint_of
from swaw_async.client.offer import Offer
from swaw_async.client.options import CommandLine
from swaw_async.client.sandbox import describe_installation, describe_sandbox, differences
from swaw_async.home.layout import Layout
from swaw_async.host.admission import Admission, descriptors_needed, open_file_limit
from swaw_async.host.sources import SourceStamp
from swaw_async.host.transport.base import Listener, OnConnection, listen

IDLE_SECONDS = 15 * 60.0
# A host that has been idle this long makes way when it must turn a caller down.
_UNWANTED_SECONDS = 60.0
_TICK_SECONDS = 0.5
# The collector's thresholds suit large plans, and would let small calls' cycles pile up.
_CALLS_A_COLLECTION = 16
_CALLS_A_FULL_COLLECTION = 512


@dataclass(frozen=True, slots=True)
class Origin:
    """Which code serves: the installed package, with its `sources`, or a `pinned` release."""

    sources: SourceStamp | None = None
    pinned: str | None = None


@dataclass(eq=False, slots=True)
class Call:
    interrupts: Interrupts = field(default_factory=Interrupts)
    is_detached: bool = False

    def interrupt_once(self, number: int) -> None:
        """A second interrupt would cut the modules' grace time short."""
        if not self.interrupts.received:
            self.interrupts.deliver(number)


class Host:
    def __init__(self, layout: Layout, origin: Origin, idle_seconds: float) -> None:
        self.layout = layout
        self.endpoint = endpoint_of(layout.root, layout.user)
        self.admission = Admission(open_file_limit())
        self.environment = dict(os.environ)
        self.first_umask = self._umask = os.umask(0o077)
        os.umask(self._umask)
        self.stopping = asyncio.Event()
        self._origin = origin
        self._idle_seconds = idle_seconds
        self._sandbox = describe_sandbox()
        self._calls: set[Call] = set()
        self._served = 0
        self._active_at = time.monotonic()
        self._is_retired = self._has_made_way = False
        self._changed = asyncio.Event()
        self._listener: Listener

    async def listen(self, lock: int, on_connection: OnConnection) -> None:
        self._listener = await listen(self.endpoint, lock, on_connection)

    async def live(self) -> None:
        """Returns when the host has retired and its last call has ended."""
        tidied_at = self._served
        try:
            while self._calls or not self._is_retired:
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _TICK_SECONDS)
                self._look_around()
                if not self._calls and self._served != tidied_at and self._idle_for() > 1:
                    tidied_at = self._served
                    gc.collect()
        finally:
            self._listener.close()

    def _idle_for(self) -> float:
        return 0 if self._calls else time.monotonic() - self._active_at

    def _look_around(self) -> None:
        if not os.path.isdir(self.layout.user_home):
            self.retire()
            for call in [call for call in self._calls if call.is_detached]:
                call.interrupt_once(signal.SIGTERM)  # Nobody could cancel it any more.
        elif self._idle_for() > self._idle_seconds or not self._listener.is_reachable():
            self.retire()

    def retire(self) -> None:
        """Takes no new calls, and leaves when the live ones have ended."""
        self._is_retired = True
        self._has_made_way = self._listener.make_way()
        self._changed.set()

    def stop(self, *, force: bool = False) -> None:
        self.retire()
        self.stopping.set()
        for call in list(self._calls):
            call.interrupt_once(signal.SIGTERM)
            if force:
                call.interrupts.deliver(signal.SIGTERM)

    def takes_calls(self) -> bool:
        if not self._is_retired and self._origin.sources and self._origin.sources.has_changed():
            self.retire()
        return not self._is_retired

    def answer(self, offer: Offer | None, line: CommandLine) -> tuple[int, str]:
        """READY, AGAIN, or DECLINED and why."""
        if offer is not None and offer.sandbox != self._sandbox:
            names = ", ".join(differences(offer.sandbox, self._sandbox))
            if self._idle_for() > _UNWANTED_SECONDS:
                self.retire()
            return wire.DECLINED, f"this call differs from it in: {names}; run `swaw host stop`"
        if offer is None and self._origin.pinned:
            return wire.DECLINED, "the pinned host is too old or too new; run `swaw host unpin`"
        if not self._origin.pinned and (not offer or offer.installation != describe_installation()):
            self.retire()
        if offer is None or not self.takes_calls():
            if self._has_made_way or not self._calls:
                return wire.AGAIN, ""
            return wire.DECLINED, "it is finishing its last Runs; wait, or run `swaw host stop`"
        if self._calls and offer.umask != self._umask:
            return wire.DECLINED, "it is serving calls with another umask; wait for them"
        shows_times = line.head == "runs" and line.after[:1] in (["list"], ["show"])
        if shows_times and offer.environment.get("TZ") != self.environment.get("TZ"):
            return wire.DECLINED, "it would show times in another time zone"
        return self._answer_by_room(offer, line)

    def _answer_by_room(self, offer: Offer, line: CommandLine) -> tuple[int, str]:
        needed = descriptors_needed(line)
        if self.admission.has_room(needed):
            return wire.READY, ""
        # A module that calls swaw holds room itself, so making it wait could be a deadlock.
        cannot_wait = "SWAW_RUN_ID" in offer.environment or self.admission.never_shares(needed)
        if not line.has_option("--detach") and (cannot_wait or self.admission.take_stall_turn()):
            return wire.DECLINED, "it is full"
        return wire.AGAIN, ""

    def count_newcomer(self, change: int) -> None:
        self._listener.set_accepting(self.admission.count_newcomer(change))

    @contextlib.contextmanager
    def serving(self, line: CommandLine, umask: int) -> Iterator[Call]:
        # The umask is the whole process's, and the files of a Run must get its caller's.
        if not self._calls and umask != self._umask:
            os.umask(umask)
            self._umask = umask
        self._calls.add(call := Call())
        self.count_newcomer(-1)
        try:
            with self.admission.holding(descriptors_needed(line)):
                yield call
        finally:
            self.count_newcomer(+1)
            self._calls.remove(call)
            self._served += 1
            self._active_at = time.monotonic()
            if self._is_retired:
                self._changed.set()
            elif self._served % _CALLS_A_COLLECTION == 0:
                generation = 1 if self._served % _CALLS_A_FULL_COLLECTION else 2
                asyncio.get_running_loop().call_soon(gc.collect, generation)

    def status(self) -> dict[str, Any]:
        return {
            "running": True,
            "pid": os.getpid(),
            "endpoint": self.endpoint,
            "version": swaw_async.__version__,
            "pinned": self._origin.pinned,
            "calls": len(self._calls),
            "served": self._served,
            "sandbox": self._sandbox,
        }
