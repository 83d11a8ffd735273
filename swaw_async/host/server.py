"""A host's life: which calls it takes, and when it leaves."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import swaw_async
from swaw_async.api.hosting import Layout
from swaw_async.cli.console import Interrupts
from swaw_async.client import wire
from swaw_async.client.endpoint import endpoint_of
from swaw_async.client.offer import Offer
from swaw_async.client.options import CommandLine
from swaw_async.client.sandbox import describe_installation, describe_sandbox, differences
from swaw_async.host.admission import Admission, descriptors_needed, open_file_limit
from swaw_async.host.sources import SourceStamp
from swaw_async.host.transport.base import Listener, OnConnection

if sys.platform == "win32":
    from swaw_async.host.transport.pipe import PipeListener
else:
    from swaw_async.host.transport.unix import UnixListener

# A host that has been idle this long retires when it must turn a caller down.
_LONG_IDLE_SECONDS = 60.0
_TICK_SECONDS = 0.5
# The collector's thresholds suit large plans, and would let small calls' cycles pile up.
_CALLS_PER_COLLECTION = 16
_CALLS_PER_FULL_COLLECTION = 512


@dataclass(eq=False, slots=True)
class HostedCall:
    interrupts: Interrupts = field(default_factory=Interrupts)
    is_detached: bool = False

    def interrupt_once(self, number: int) -> None:
        """Interrupts the call unless it has been, as a second time cuts the grace time short."""
        if not self.interrupts.received:
            self.interrupts.deliver(number)


class Host:
    """Serves the installed package, whose `sources` it watches, or else a `pinned` version."""

    def __init__(
        self, layout: Layout, idle_seconds: float, sources: SourceStamp | None, pinned: str | None
    ) -> None:
        self.layout = layout
        self.endpoint = endpoint_of(layout.root, layout.user)
        self.admission = Admission(open_file_limit())
        self.environment = dict(os.environ)
        self.first_umask = self._umask = os.umask(0o077)
        os.umask(self._umask)
        self.stopping = asyncio.Event()
        self._sources = sources
        self._pinned = pinned
        self._idle_seconds = idle_seconds
        self._sandbox = describe_sandbox()
        self._calls: set[HostedCall] = set()
        self._served = 0
        self._active_at = time.monotonic()
        self._is_retired = self._has_freed_endpoint = False
        self._changed = asyncio.Event()
        self.listener: Listener

    def start(self, lock: int, on_connection: OnConnection) -> None:
        """Listens for calls and signals. Raises PermissionError if another host has the pipe."""
        if sys.platform == "win32":
            self.listener = PipeListener(self.endpoint, on_connection)
        else:
            self.listener = UnixListener(self.endpoint, lock, on_connection)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self.stop)

    async def serve_until_retired(self) -> None:
        """Returns when the host has retired and its last call has ended."""
        collected_at = self._served
        with contextlib.closing(self.listener):
            while self._calls or not self._is_retired:
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _TICK_SECONDS)
                self._retire_if_unused()
                if not self._calls and self._served != collected_at and self._idle_for() > 1:
                    collected_at = self._served
                    gc.collect()

    def _idle_for(self) -> float:
        return 0 if self._calls else time.monotonic() - self._active_at

    def _retire_if_unused(self) -> None:
        if not os.path.isdir(self.layout.user_home):
            self.retire()
            for call in list(self._calls):
                if call.is_detached:  # Nobody could cancel it any more.
                    call.interrupt_once(signal.SIGTERM)
        elif self._idle_for() > self._idle_seconds or not self.listener.is_reachable():
            self.retire()

    def retire(self) -> None:
        """Takes no new calls, and leaves when the live ones have ended."""
        self._is_retired = True
        self._has_freed_endpoint = self.listener.free_endpoint()
        self._changed.set()

    def stop(self, *, force: bool = False) -> None:
        self.retire()
        self.stopping.set()
        for call in list(self._calls):
            call.interrupt_once(signal.SIGTERM)
            if force:
                call.interrupts.deliver(signal.SIGTERM)

    def takes_calls(self) -> bool:
        """Whether new calls are taken. It retires first if the package has changed."""
        if not self._is_retired and self._sources and self._sources.has_changed():
            self.retire()
        return not self._is_retired

    def answer(self, offer: Offer | None, line: CommandLine) -> tuple[int, str]:
        """The answer to an offer: READY, AGAIN, or DECLINED with the reason."""
        if offer is not None and offer.sandbox != self._sandbox:
            names = ", ".join(differences(offer.sandbox, self._sandbox))
            if self._idle_for() > _LONG_IDLE_SECONDS:
                self.retire()
            return wire.DECLINED, f"this call differs from it in: {names}; run `swaw host stop`"
        if offer is None and self._pinned:
            return wire.DECLINED, "the pinned host is too old or too new; run `swaw host unpin`"
        if not self._pinned and (not offer or offer.installation != describe_installation()):
            self.retire()
        if offer is None or not self.takes_calls():
            if self._has_freed_endpoint or not self._calls:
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
        cannot_wait = "SWAW_RUN_ID" in offer.environment or self.admission.needs_it_all(needed)
        if not line.has_option("--detach") and (cannot_wait or self.admission.should_break_stall()):
            return wire.DECLINED, "it is full"
        return wire.AGAIN, ""

    def count_pending(self, change: int) -> None:
        self.listener.set_accepting(self.admission.count_pending(change))

    @contextlib.contextmanager
    def serving(self, line: CommandLine, umask: int) -> Iterator[HostedCall]:
        # The umask is the whole process's, and the files of a Run must get its caller's.
        if not self._calls and umask != self._umask:
            os.umask(umask)
            self._umask = umask
        needed = descriptors_needed(line)
        call = HostedCall()
        self._calls.add(call)
        self.count_pending(-1)
        self.admission.take(needed)
        try:
            yield call
        finally:
            self.admission.release(needed)
            self.count_pending(+1)
            self._calls.remove(call)
            self._served += 1
            self._active_at = time.monotonic()
            if self._is_retired:
                self._changed.set()
            elif self._served % _CALLS_PER_COLLECTION == 0:
                generation = 1 if self._served % _CALLS_PER_FULL_COLLECTION else 2
                asyncio.get_running_loop().call_soon(gc.collect, generation)

    def status(self) -> dict[str, Any]:
        return {
            "running": True,
            "pid": os.getpid(),
            "endpoint": self.endpoint,
            "version": swaw_async.__version__,
            "pinned": self._pinned,
            "calls": len(self._calls),
            "served": self._served,
            "sandbox": self._sandbox,
        }
