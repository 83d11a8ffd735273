"""The worker's side of one attempt."""

import asyncio
import contextlib
import json
import math
import os
from collections.abc import Callable, Generator, Mapping
from typing import Any, TypeVar

from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import STDERR, STDOUT
from swaw_async.supervisor.executors.base import StopRequest
from swaw_async.supervisor.executors.dask.wire import LOG, OUTPUT_WINDOW, WORK, Order, ReleaseName
from swaw_async.supervisor.executors.local import Launcher
from swaw_async.supervisor.executors.transfer.chunks import Parcel, Source, Unpacker, pack
from swaw_async.supervisor.executors.transfer.release_cache import Shelf
from swaw_async.supervisor.output.capture import mask_file
from swaw_async.supervisor.output.masking import Masker, secret_forms
from swaw_async.supervisor.process.base import Spawner
from swaw_async.system.files import remove_tree, under, write_new

Result = TypeVar("Result")
Post = Callable[..., None]
# A file on the worker, so that nothing can be read or made beneath it.
NOWHERE = "not-on-workers--set-local-in-flow-toml"
_CALLERS_PLACES = ("SWAW_HOME", "SWAW_HARNESS_USER_HOME", "SWAW_PROJECT_DIR", "SWAW_CALLER_DIR")


class Relay:
    """Passes a module's output on, with the secrets that only this worker knows masked."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self._maskers: dict[int, Masker] = {}
        self._unacknowledged = 0
        self._paused: list[Callable[[], None]] = []

    def mask(self, secrets: tuple[bytes, ...]) -> None:
        self._maskers = {stream: Masker(secrets) for stream in (STDOUT, STDERR) if secrets}

    def write(self, stream: int, data: bytes) -> bool:
        self._send(stream, self._maskers[stream].feed(data) if self._maskers else data)
        return self._unacknowledged >= OUTPUT_WINDOW

    def _send(self, stream: int, data: bytes) -> None:
        if data:
            self._unacknowledged += len(data)
            self._post("output", stream, data)

    def when_ready(self, resume: Callable[[], None]) -> None:
        self._paused.append(resume)

    def acknowledge(self, length: int) -> None:
        self._unacknowledged -= length
        while self._paused and self._unacknowledged < OUTPUT_WINDOW:
            self._paused.pop()()

    def finish(self) -> None:
        for stream, masker in self._maskers.items():
            self._send(stream, masker.finish())


class Surroundings:
    """The worker's environment, and one Run's launchers on top of it."""

    def __init__(self, spawner: Spawner, environment: Mapping[str, str]) -> None:
        self._spawner = spawner
        self.environment = environment
        self._launchers: dict[tuple[int | None, frozenset[str]], Launcher] = {}

    def launcher(self, order: Order) -> Launcher:
        key = order.umask, frozenset(order.unset)
        if key not in self._launchers:
            base = {k: v for k, v in self.environment.items() if k not in order.unset}
            self._launchers[key] = Launcher(self._spawner, base, order.umask)
        return self._launchers[key]


class Job:
    """The supervisor calls the methods in `VERBS`; the Dask task runs `carry_out`."""

    VERBS = ("put", "has_release", "shelve", "launch", "stop", "acknowledge", "take")

    def __init__(self, root: str, shelf: Shelf, surroundings: Surroundings, post: Post) -> None:
        self._root = root
        self._directory = os.path.join(root, os.urandom(8).hex())
        self._shelf, self._surroundings = shelf, surroundings
        self._post = post
        self._relay = Relay(post)
        self._unpacker = Unpacker(self._directory)
        # The supervisor keeps the grace time, and says when it is over.
        self._stop = StopRequest(math.inf)
        self._launched: asyncio.Future[tuple[Order, str]] = asyncio.Future()
        self._taken = asyncio.Event()
        self._outgoing: Generator[Parcel, None, None] | None = None
        self._disk: asyncio.Future[Any] | None = None
        self._is_over = False

    async def _on_disk(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """A thread cannot be cancelled, so the clean-up waits for `_disk`."""
        if self._is_over:
            raise OSError("the attempt was given up")
        self._disk = done = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
        return await asyncio.shield(done)

    def _unpack(self, parcel: Parcel) -> None:
        os.makedirs(self._directory, 0o700, exist_ok=True)
        self._unpacker.unpack(Parcel(*parcel))

    async def put(self, parcel: Parcel) -> None:
        await self._on_disk(self._unpack, parcel)

    async def has_release(self, name: ReleaseName) -> bool:
        return await self._on_disk(self._shelf.find, ReleaseName(*name)) is not None

    async def shelve(self, name: ReleaseName, received: str) -> bool:
        directory = under(self._directory, received)
        return await self._on_disk(self._shelf.add, ReleaseName(*name), directory)

    async def launch(self, order: Order, parcel: Parcel) -> bool:
        """False asks for the release first."""
        order = Order(*order)
        if Parcel(*parcel).entries or self._is_over or not self._shelf.is_at_hand(order.release):
            executable = await self._on_disk(self._furnish, order, parcel)
        else:  # Two new directories cost less than a thread.
            executable = self._furnish(order, parcel)
        if executable is not None and not self._launched.done():
            self._launched.set_result((order, executable))
        return executable is not None

    async def stop(self, reason: str, force: bool) -> None:
        self._stop.request(Reason(reason), force)

    async def acknowledge(self, length: int) -> None:
        self._relay.acknowledge(length)

    async def take(self) -> Parcel:
        assert self._outgoing is not None
        parcel: Parcel = await self._on_disk(next, self._outgoing)
        if parcel.is_last:
            self._taken.set()
        return parcel

    def _furnish(self, order: Order, parcel: Parcel) -> str | None:
        self._unpack(parcel)
        release = self._shelf.find(ReleaseName(*order.release))
        if release is None:
            return None
        os.makedirs(under(self._directory, WORK), exist_ok=True)
        for variable, bound in order.inputs.items():
            if not isinstance(bound, str):
                paths = {node: under(self._directory, path) for node, path in bound.items()}
                write_new(under(self._directory, f"{variable}.json"), json.dumps(paths).encode())
        return release.path

    def _variables(self, order: Order) -> dict[str, str]:
        places = {"SWAW_NODE_DIR": WORK, "SWAW_LOG": LOG} | {
            variable: bound if isinstance(bound, str) else f"{variable}.json"
            for variable, bound in order.inputs.items()
        }
        return {
            **order.variables,
            **dict.fromkeys((*_CALLERS_PLACES, "SWAW_RUN_DIR"), under(self._root, NOWHERE)),
            **{variable: under(self._directory, path) for variable, path in places.items()},
        }

    def _results(self, order: Order, secrets: tuple[bytes, ...]) -> Generator[Parcel, None, None]:
        log, work = under(self._directory, LOG), under(self._directory, WORK)
        if secrets:
            mask_file(log, secrets)
        sources = [Source(LOG, log)] if os.path.isfile(log) else []
        if os.path.isdir(work) and os.listdir(work):
            sources.append(Source(WORK, work, order.children))
        yield from pack(sources)

    async def carry_out(self) -> None:
        """Cancelling it kills the module and all that it started."""
        try:
            order, executable = await self._launched
            secrets = secret_forms(order.secret_names, [self._surroundings.environment])
            self._relay.mask(secrets)
            running = asyncio.ensure_future(
                self._surroundings.launcher(order).launch(
                    executable,
                    order.arguments,
                    under(self._directory, WORK),
                    self._variables(order),
                    self._relay,
                    self._stop,
                )
            )
            try:
                ended = await asyncio.shield(running)
            except asyncio.CancelledError:
                self._stop.request(Reason.LOST, force=True)  # This sweeps its whole session.
                await running
                raise
            self._relay.finish()
            if self._remove_if_empty():
                return self._post("exit", ended, Parcel())
            self._outgoing = self._results(order, secrets)
            self._post("exit", ended, await self.take())
            await self._taken.wait()
        finally:
            self._stop.close()
            self._is_over = True
            if self._disk is not None and not self._disk.done():
                await asyncio.wait([self._disk])
            if os.path.lexists(self._directory):
                await asyncio.to_thread(self._clean_up)

    def _remove_if_empty(self) -> bool:
        """Many modules leave nothing behind, which needs no thread."""
        try:
            os.rmdir(under(self._directory, WORK))
            os.rmdir(self._directory)
        except OSError:
            return False
        return True

    def _clean_up(self) -> None:
        self._unpacker.close()
        if self._outgoing is not None:
            self._outgoing.close()
        with contextlib.suppress(OSError):
            remove_tree(self._directory)
