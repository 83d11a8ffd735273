"""The supervisor's side of one attempt on a worker."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from typing import Any

import anyio
import anyio.to_thread

from swaw_async.protocol.reasons import Reason
from swaw_async.supervisor.executors.base import Attempt, Exit, NodeFailure
from swaw_async.supervisor.executors.dask.channel import Link, Lost, WorkerError
from swaw_async.supervisor.executors.dask.wire import OUTPUT_WINDOW, WORK, Order
from swaw_async.supervisor.executors.dask.workers import Fleet
from swaw_async.supervisor.executors.transfer.chunks import BadParcel, Parcel, Source, pack
from swaw_async.supervisor.executors.transfer.staging import Homecoming, Outfitter

# How long a worker has to confirm a KILL, and Dask to note that a task has ended.
_KILL_SECONDS = 8.0
_SETTLE_SECONDS = 1.0


class RemoteAttempt:
    def __init__(self, fleet: Fleet, outfitter: Outfitter, attempt: Attempt) -> None:
        self._fleet, self._outfitter, self._attempt = fleet, outfitter, attempt
        self.needs = attempt.node.settings.resources
        self.link: Link | None = None
        self._ticket = 0
        # Dask's future for the ticket, and our task that waits for it.
        self._placed: tuple[Any, asyncio.Task[None]] | None = None
        self._scope = anyio.CancelScope()
        self._claimed = asyncio.Event()
        self._exited = asyncio.Event()
        self._exit: tuple[Exit, Parcel] | None = None
        self._is_launched = False
        self._unacknowledged = 0
        self._loss: str | None = None

    def lose(self, why: str) -> None:
        # Once the last parcel is here, the worker is no longer needed.
        if self._exit is None or not self._exit[1].is_last:
            self._loss = self._loss or why
            self._scope.cancel()

    def hear(self, link: Link, kind: str, *details: Any) -> None:
        if kind == "claim" and self.link is None:
            self.link = link
            self._claimed.set()
        elif link is not self.link:
            if kind == "claim" and self.link is not None:
                self.lose(f"Dask has given up on the worker {self.link.address}")
        elif kind == "output":
            self._show(*details)
        elif kind == "exit":
            (failure, code, message), parcel = details
            self._exit = Exit(Reason(failure) if failure else None, code, message), Parcel(*parcel)
            self._exited.set()
        elif kind == "gone":
            self.lose(f"the worker {link.address} gave the attempt up: {details[0]}")

    def _show(self, stream: int, data: bytes) -> None:
        output = self._attempt.output
        is_congested = output.write(stream, data)
        self._unacknowledged += len(data)
        if self._unacknowledged >= OUTPUT_WINDOW // 2:
            length, self._unacknowledged = self._unacknowledged, 0
            if is_congested:
                output.when_ready(lambda: self._tell("acknowledge", length))
            else:
                self._tell("acknowledge", length)

    def _tell(self, verb: str, *arguments: object) -> None:
        if self.link is not None and self._exit is None and not self._scope.cancel_called:
            self.link.tell(verb, self._ticket, *arguments)

    async def _ask(self, verb: str, *arguments: object) -> Any:
        assert self.link is not None
        return await self.link.ask(verb, self._ticket, *arguments)

    def _on_stop(self, force: bool) -> None:
        reason = self._attempt.stop.reason
        if not self._is_launched:
            self._scope.cancel()
        elif self._exit is None:
            self._tell("stop", reason, force)
            if force:
                self._scope.deadline = anyio.current_time() + _KILL_SECONDS
        elif force and reason != Reason.TIMEOUT and not self._exit[1].is_last:
            self._scope.cancel()

    def place(self) -> None:
        self._withdraw()
        if submitted := self._fleet.submit(self, self._attempt.node.id):
            self._ticket, future = submitted
            self._placed = future, asyncio.create_task(self._watch_task(future))
        else:
            self.lose(self._fleet.failure or "")

    def _withdraw(self) -> None:
        if self._placed is not None:
            (future, watching), self._placed = self._placed, None
            watching.cancel()
            self._fleet.withdraw(self._ticket, future)

    async def run(self) -> Exit:
        stop = self._attempt.stop
        if stop.reason is not None:
            return Exit(stop.reason)
        self.place()
        try:
            with self._scope:
                stop.watch(self._on_stop)
                ended = await self._converse()
                assert self._placed is not None
                # Until Dask knows that the thread is free, it would queue the next node elsewhere.
                await asyncio.wait([self._placed[1]], timeout=_SETTLE_SECONDS)
                return ended
        except Lost as error:
            self._loss = self._loss or str(error)
        except WorkerError as error:
            return Exit(Reason.LOST if self._is_launched else Reason.SPAWN, None, str(error))
        except BadParcel as error:
            raise NodeFailure(
                Reason.MISSING_OUTPUT, f"its files cannot come back: {error}"
            ) from None
        finally:
            stop.watch(None)
            self._withdraw()
        if self._loss is None and self._is_launched and self._exit is None:
            self._loss = "its worker did not confirm that the module has ended"
        return Exit(stop.reason or Reason.LOST, None, self._loss)

    async def _watch_task(self, future: Any) -> None:
        error = await future.exception()
        if future.status == "error":
            if self.link is None:  # If a newcomer without swaw got it, `place` ends this wait.
                await self._fleet.await_newcomers()
            self.lose(f"Dask could not place it: {error}")
        elif future.status == "cancelled":
            self.lose("its Dask task was cancelled, or the scheduler is gone")

    async def _converse(self) -> Exit:
        stop = self._attempt.stop
        with stop.timeout_paused():
            await self._claimed.wait()
            order, sources = self._outfitter.outfit(self._attempt)
            await self._launch(order, await self._send(sources))
        await self._exited.wait()
        assert self._exit is not None
        self._scope.deadline = float("inf")
        ended, parcel = self._exit
        if parcel.entries or any(source.name == WORK for source in sources):
            with stop.timeout_paused():
                await self._bring_home(ended, parcel)
        return ended

    async def _send(self, sources: Sequence[Source]) -> Parcel:
        """Sends all but the last parcel, which can go with the next request."""
        if not sources:
            return Parcel()
        with contextlib.closing(pack(sources)) as parcels:
            while True:
                parcel: Parcel = await anyio.to_thread.run_sync(next, parcels)
                if parcel.is_last:
                    return parcel
                await self._ask("put", parcel)

    async def _launch(self, order: Order, parcel: Parcel) -> None:
        if await self._try_to_launch(order, parcel):
            return
        release = self._attempt.node.release
        assert self.link is not None and release is not None
        async with self.link.deliveries[order.release]:
            if not await self._ask("has_release", order.release):
                name = f"release-{os.urandom(4).hex()}"
                await self._ask("put", await self._send([Source(name, release.directory)]))
                await self._ask("shelve", order.release, name)
        if not await self._try_to_launch(order, Parcel()):
            cause = f"the release {release} has another hash on the worker {self.link.address}"
            raise NodeFailure(Reason.CHANGED, f"{cause}; run `swaw module verify`")

    async def _try_to_launch(self, order: Order, parcel: Parcel) -> bool:
        # From here on the module may be running, so a stop must go to the worker.
        self._is_launched = True
        try:
            self._is_launched = bool(await self._ask("launch", order, parcel))
        except WorkerError:
            self._is_launched = False
            raise
        if not self._is_launched and self._attempt.stop.reason is not None:
            self._scope.cancel()
        return self._is_launched

    async def _bring_home(self, ended: Exit, parcel: Parcel) -> None:
        home = Homecoming(self._attempt)
        try:
            await anyio.to_thread.run_sync(home.receive, parcel)
            while not parcel.is_last:
                if self._attempt.stop.forced:
                    self._on_stop(True)
                parcel = Parcel(*await self._ask("take"))
                self._exit = ended, parcel
                await anyio.to_thread.run_sync(home.receive, parcel)
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(home.close)
