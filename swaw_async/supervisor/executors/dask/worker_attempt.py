"""The worker's side of one attempt. It runs in Dask's event loop, so it uses asyncio."""

import asyncio
import contextlib
import json
import math
import os
from collections.abc import Callable, Generator, Mapping
from typing import Any, TypeVar

from swaw_async.protocol import reasons
from swaw_async.protocol.reasons import Reason
from swaw_async.protocol.records import STDERR, STDOUT
from swaw_async.supervisor.executors.base import StopRequest
from swaw_async.supervisor.executors.dask.wire import OUTPUT_WINDOW
from swaw_async.supervisor.executors.local import LocalExecutor
from swaw_async.supervisor.executors.transfer.chunks import Chunk, Source, Unpacker, pack
from swaw_async.supervisor.executors.transfer.release_cache import ReleaseCache, ReleaseName
from swaw_async.supervisor.executors.transfer.staging import LOG, WORK, ModuleCall
from swaw_async.supervisor.output.masking import Masker, mask_file
from swaw_async.supervisor.output.secret_forms import Secrets, secret_forms
from swaw_async.supervisor.process.base import Command
from swaw_async.system.files import names_in, remove_tree, under, write_new

Result = TypeVar("Result")
Post = Callable[..., None]
_Chunks = Generator[Chunk, None, None]
# This gives an executor whose base environment lacks the named variables.
ExecutorFor = Callable[[frozenset[str]], LocalExecutor]
# A file on the worker, so that nothing can be read or made beneath it.
NOWHERE = "not-on-workers--set-local-in-flow-toml"
_CALLERS_PLACES = ("SWAW_HOME", "SWAW_HARNESS_USER_HOME", "SWAW_PROJECT_DIR", "SWAW_CALLER_DIR")


class OutputForwarder:
    """Passes a module's output on, with the secrets that only this worker knows masked."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self._maskers: dict[int, Masker] = {}
        self._unacknowledged = 0
        self._paused: list[Callable[[], None]] = []

    def mask(self, secrets: Secrets) -> None:
        self._maskers = {STDOUT: Masker(secrets), STDERR: Masker(secrets)} if secrets else {}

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


class WorkerAttempt:
    """One call of a module. The Dask task awaits `run`, and the supervisor calls the `VERBS`."""

    VERBS = ("put", "has_release", "add_release", "launch", "stop", "acknowledge", "take")

    def __init__(self, root: str, releases: ReleaseCache, post: Post) -> None:
        self._root = root
        self._directory = os.path.join(root, os.urandom(8).hex())
        self._releases = releases
        self._post = post
        self._output = OutputForwarder(post)
        self._unpacker = Unpacker(self._directory)
        # The supervisor keeps the grace time, and says when it is over.
        self._stop = StopRequest(math.inf)
        self._launched: asyncio.Future[tuple[ModuleCall, str]] = asyncio.Future()
        self._taken = asyncio.Event()
        self._outgoing: _Chunks | None = None
        self._file_work: asyncio.Future[Any] | None = None
        self._is_over = False

    async def _on_thread(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Does file work on a thread. That cannot be cancelled, so the clean-up waits for it."""
        if self._is_over:
            raise OSError("the attempt was given up")
        self._file_work = done = asyncio.create_task(asyncio.to_thread(work, *arguments))
        return await asyncio.shield(done)

    async def put(self, chunk: Chunk) -> None:
        await self._on_thread(self._unpacker.unpack, Chunk(*chunk))

    async def has_release(self, name: ReleaseName) -> bool:
        return await self._on_thread(self._releases.find, ReleaseName(*name)) is not None

    async def add_release(self, name: ReleaseName, received: str) -> None:
        directory = under(self._directory, received)
        await self._on_thread(self._releases.add, ReleaseName(*name), directory)

    async def launch(self, call: ModuleCall, chunk: Chunk) -> bool:
        """Starts the module, or returns False if its release must be sent first."""
        call, chunk = ModuleCall(*call), Chunk(*chunk)
        if chunk.entries or self._is_over or not self._releases.is_verified(call.release):
            executable = await self._on_thread(self._prepare, call, chunk)
        else:  # Two new directories cost less than a thread.
            executable = self._prepare(call, chunk)
        if executable is not None and not self._launched.done():
            self._launched.set_result((call, executable))
        return executable is not None

    async def stop(self, reason: Reason, force: bool) -> None:
        self._stop.request(reason, force)

    async def acknowledge(self, length: int) -> None:
        self._output.acknowledge(length)

    async def take(self) -> Chunk:
        assert self._outgoing is not None
        chunk: Chunk = await self._on_thread(next, self._outgoing)
        if chunk.is_last:
            self._taken.set()
        return chunk

    def _prepare(self, call: ModuleCall, chunk: Chunk) -> str | None:
        self._unpacker.unpack(chunk)
        release = self._releases.find(ReleaseName(*call.release))
        if release is None:
            return None
        os.makedirs(under(self._directory, WORK), exist_ok=True)
        for variable, bound in call.inputs.items():
            if isinstance(bound, dict):
                paths = {node: under(self._directory, path) for node, path in bound.items()}
                write_new(under(self._directory, f"{variable}.json"), json.dumps(paths).encode())
            elif not isinstance(bound, str):
                lines = (under(self._directory, path) + "\n" for path in bound)
                write_new(under(self._directory, f"{variable}.list"), os.fsencode("".join(lines)))
        return release.path

    def _variables(self, call: ModuleCall) -> dict[str, str]:
        nowhere = under(self._root, NOWHERE)
        variables = call.variables | dict.fromkeys((*_CALLERS_PLACES, "SWAW_RUN_DIR"), nowhere)
        for variable, bound in {"SWAW_NODE_DIR": WORK, "SWAW_LOG": LOG, **call.inputs}.items():
            suffix = ".json" if isinstance(bound, dict) else ".list"
            path = bound if isinstance(bound, str) else variable + suffix
            variables[variable] = under(self._directory, path)
        return variables

    def _results(self, call: ModuleCall, secrets: Secrets) -> _Chunks:
        log, work = under(self._directory, LOG), under(self._directory, WORK)
        sources = [Source(LOG, log)] if os.path.isfile(log) else []
        if sources and secrets:
            mask_file(log, secrets)
        if names_in(work):
            sources.append(Source(WORK, work, call.children))
        yield from pack(sources)

    async def run(self, environment: Mapping[str, str], executor_for: ExecutorFor) -> None:
        """Awaits `launch` and runs the module. Cancelling kills it and all that it started."""
        try:
            call, executable = await self._launched
            secrets = secret_forms(call.secret_names, [environment])
            self._output.mask(secrets)
            executor = executor_for(frozenset(call.unset))
            argv, work = (executable, *call.arguments), under(self._directory, WORK)
            module = Command(argv, work, self._variables(call), call.umask)
            running = asyncio.create_task(executor.launch(module, self._output, self._stop))
            try:
                ended = await asyncio.shield(running)
            except asyncio.CancelledError:
                self._stop.request(reasons.LOST, force=True)  # This sweeps its whole session.
                await running
                raise
            self._output.finish()
            if self._remove_if_empty():
                self._post("exit", ended, Chunk())
                return
            self._outgoing = self._results(call, secrets)
            self._post("exit", ended, await self.take())
            await self._taken.wait()
        finally:
            self._stop.close()
            self._is_over = True
            if self._file_work is not None and not self._file_work.done():
                await asyncio.wait([self._file_work])
            if os.path.lexists(self._directory):
                await asyncio.to_thread(self._clean_up)

    def _remove_if_empty(self) -> bool:
        """Removes the directory of a module that left nothing behind, which needs no thread."""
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
