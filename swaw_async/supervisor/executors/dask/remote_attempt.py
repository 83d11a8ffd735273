"""The supervisor's side of one attempt on a worker. Only Dask's future is awaited by asyncio."""

import asyncio
import contextlib
import math
import os
from collections.abc import Sequence
from typing import Any

import anyio
import anyio.to_thread

from swaw_async.protocol import reasons
from swaw_async.protocol.records import Usage
from swaw_async.supervisor.executors.base import Attempt, Exit, NodeFailure
from swaw_async.supervisor.executors.dask.channel import WorkerChannel, WorkerError, WorkerLost
from swaw_async.supervisor.executors.dask.wire import OUTPUT_WINDOW
from swaw_async.supervisor.executors.dask.workers import Workers
from swaw_async.supervisor.executors.transfer import staging
from swaw_async.supervisor.executors.transfer.chunks import BadChunk, Chunk, Source, pack

# How long a worker has to confirm a KILL, and Dask to note that a task has ended.
_KILL_SECONDS = 8.0
_SETTLE_SECONDS = 1.0


class RemoteAttempt:
    """Waits for a worker to claim its ticket, sends the call there, and takes the files back."""

    def __init__(self, workers: Workers, stager: staging.CallStager, attempt: Attempt) -> None:
        self._workers, self._stager, self._attempt = workers, stager, attempt
        self.needs = attempt.node.settings.resources
        self.channel: WorkerChannel | None = None
        self._ticket = 0
        # Dask's future for the ticket, and our task that waits for it.
        self._placed: tuple[Any, asyncio.Task[None]] | None = None
        self._scope = anyio.CancelScope()
        self._claimed = anyio.Event()
        self._exited = anyio.Event()
        self._exit: tuple[Exit, Chunk] | None = None
        self._is_launched = False
        self._unacknowledged = 0
        self._loss: str | None = None

    def lose(self, why: str) -> None:
        # Once the last chunk is here, the worker is no longer needed.
        if self._exit is None or not self._exit[1].is_last:
            self._loss = self._loss or why
            self._scope.cancel()

    def on_message(self, channel: WorkerChannel, kind: str, *details: Any) -> None:
        if kind == "claim" and self.channel is None:
            self.channel = channel
            self._claimed.set()
        elif channel is not self.channel:
            if kind == "claim" and self.channel is not None:
                self.lose(f"Dask has given up on the worker {self.channel.address}")
        elif kind == "output":
            self._show(*details)
        elif kind == "exit":
            (failure, code, message, usage), chunk = details
            self._exit = Exit(failure, code, message, usage and Usage(*usage)), Chunk(*chunk)
            self._exited.set()
        elif kind == "gone":
            self.lose(f"the worker {channel.address} gave the attempt up: {details[0]}")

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
        if self.channel is not None and self._exit is None and not self._scope.cancel_called:
            self.channel.tell(verb, self._ticket, *arguments)

    async def _ask(self, verb: str, *arguments: object) -> Any:
        assert self.channel is not None
        return await self.channel.ask(verb, self._ticket, *arguments)

    def _on_stop(self, force: bool) -> None:
        reason = self._attempt.stop.reason
        if not self._is_launched:
            self._scope.cancel()
        elif self._exit is None:
            self._tell("stop", reason, force)
            if force:
                self._scope.deadline = anyio.current_time() + _KILL_SECONDS
        elif force and reason != reasons.TIMEOUT and not self._exit[1].is_last:
            self._scope.cancel()

    def place(self) -> None:
        self._withdraw()
        if submitted := self._workers.submit(self, self._attempt.node.id):
            self._ticket, future = submitted
            self._placed = future, asyncio.create_task(self._watch_task(future))
        else:
            self.lose(self._workers.failure or "")

    def _withdraw(self) -> None:
        if self._placed is not None:
            (future, watching), self._placed = self._placed, None
            watching.cancel()
            self._workers.withdraw(self._ticket, future)

    async def run(self) -> Exit:
        stop = self._attempt.stop
        if stop.reason is not None:
            return Exit(stop.reason)
        self.place()
        try:
            with self._scope, stop.watched_by(self._on_stop):
                ended = await self._run_on_worker()
                assert self._placed is not None
                # Until Dask knows that the thread is free, it would queue the next node elsewhere.
                await asyncio.wait([self._placed[1]], timeout=_SETTLE_SECONDS)
                return ended
        except WorkerLost as error:
            self._loss = self._loss or str(error)
        except WorkerError as error:
            return Exit(reasons.LOST if self._is_launched else reasons.SPAWN, None, str(error))
        except BadChunk as error:
            message = f"its files cannot come back: {error}"
            raise NodeFailure(reasons.MISSING_OUTPUT, message) from None
        finally:
            self._withdraw()
        if self._loss is None and self._is_launched and self._exit is None:
            self._loss = "its worker did not confirm that the module has ended"
        return Exit(stop.reason or reasons.LOST, None, self._loss)

    async def _watch_task(self, future: Any) -> None:
        error = await future.exception()
        if future.status == "error":
            if self.channel is None:  # If a new worker without swaw got it, `place` ends this wait.
                await self._workers.wait_for_new_workers()
            self.lose(f"Dask could not place it: {error}")
        elif future.status == "cancelled":
            self.lose("its Dask task was cancelled, or the scheduler is gone")

    async def _run_on_worker(self) -> Exit:
        stop = self._attempt.stop
        with stop.timeout_paused():
            await self._claimed.wait()
            call, sources = self._stager.stage(self._attempt)
            await self._launch(call, await self._send(sources))
        await self._exited.wait()
        assert self._exit is not None
        self._scope.deadline = math.inf
        ended, chunk = self._exit
        if chunk.entries or any(source.name == staging.WORK for source in sources):
            with stop.timeout_paused():
                await self._receive_files(ended, chunk)
        return ended

    async def _send(self, sources: Sequence[Source]) -> Chunk:
        """Sends all but the last chunk, which can go with the next request."""
        if not sources:
            return Chunk()
        with contextlib.closing(pack(sources)) as chunks:
            while True:
                chunk: Chunk = await anyio.to_thread.run_sync(next, chunks)
                if chunk.is_last:
                    return chunk
                await self._ask("put", chunk)

    async def _launch(self, call: staging.ModuleCall, chunk: Chunk) -> None:
        if await self._try_to_launch(call, chunk):
            return
        release = self._attempt.node.release
        assert self.channel is not None and release is not None
        async with self.channel.release_locks[call.release]:
            if not await self._ask("has_release", call.release):
                name = f"release-{os.urandom(4).hex()}"
                await self._ask("put", await self._send([Source(name, release.directory)]))
                await self._ask("add_release", call.release, name)
        if not await self._try_to_launch(call, Chunk()):
            cause = f"the release {release} has another hash on the worker {self.channel.address}"
            raise NodeFailure(reasons.CHANGED, f"{cause}; run `swaw module verify`")

    async def _try_to_launch(self, call: staging.ModuleCall, chunk: Chunk) -> bool:
        # From here on the module may be running, so a stop must go to the worker.
        self._is_launched = True
        try:
            self._is_launched = bool(await self._ask("launch", call, chunk))
        except WorkerError:
            self._is_launched = False
            raise
        if not self._is_launched and self._attempt.stop.reason is not None:
            self._scope.cancel()
        return self._is_launched

    async def _receive_files(self, ended: Exit, chunk: Chunk) -> None:
        receiver = staging.ResultReceiver(self._attempt)
        try:
            await anyio.to_thread.run_sync(receiver.receive, chunk)
            while not chunk.is_last:
                if self._attempt.stop.forced:
                    self._on_stop(True)
                chunk = Chunk(*await self._ask("take"))
                self._exit = ended, chunk
                await anyio.to_thread.run_sync(receiver.receive, chunk)
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(receiver.close)
