"""The workers of a cluster as one Run sees them: which are fit, and which have come or gone."""

import asyncio
import contextlib
import itertools
import os
import pkgutil
import time
from collections.abc import Mapping
from typing import Any, Protocol

import swaw_async
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.supervisor.executors.dask import task
from swaw_async.supervisor.executors.dask.channel import WorkerChannel, WorkerInfo
from swaw_async.supervisor.executors.dask.connection import SchedulerConnection

_WATCH_SECONDS = 0.25
_PROBE_SECONDS = 30.0
_LEAST_PROBE_SECONDS = 5.0
_CLOSE_SECONDS = 3.0
_VERSION = "swaw_async:__version__"
_INSTALL = f"install swaw-async[dask]=={swaw_async.__version__} there"


class SubmittedAttempt(Protocol):
    """An attempt with a ticket. `channel` is None until a worker has claimed it."""

    channel: WorkerChannel | None
    needs: Mapping[str, float]

    def on_message(self, channel: WorkerChannel, kind: str, *details: Any) -> None: ...

    def lose(self, why: str) -> None: ...

    def place(self) -> None:
        """Takes a new ticket in place of one that no worker has claimed."""


def _version_fault(worker: str, found: object) -> str | None:
    if isinstance(found, ImportError):
        return f"{worker} has no swaw; {_INSTALL}"
    if isinstance(found, OSError):
        raise found  # It says nothing of the worker's swaw, and may pass.
    if isinstance(found, Exception):
        return f"{worker} cannot be asked for its version of swaw ({found}); check its log"
    if found != swaw_async.__version__:
        cause = f"{worker} has swaw {found}, not {swaw_async.__version__}"
        return f"{cause}; {_INSTALL}, and restart it"
    return None


class Workers:
    def __init__(self, connection: SchedulerConnection) -> None:
        self._connection = connection
        self._client, self._address = connection.client, connection.address
        self._run = f"swaw-{os.urandom(16).hex()}"
        self._tickets = itertools.count(1)
        self._submitted: dict[int, SubmittedAttempt] = {}
        self._unfit: dict[str, Problem] = {}
        # The workers that tasks may go to. It is None while all of them are fit.
        self._allowed: list[str] | None = None
        self._unserved_since: dict[frozenset[tuple[str, float]], float] = {}
        self._watching: asyncio.Task[None] | None = None
        self._admitting: dict[str, asyncio.Task[None]] = {}
        self.channels: dict[str, WorkerChannel] = {}
        self.platform = ""
        # Why nothing more can run, once the scheduler is gone.
        self.failure: str | None = None

    async def open(self) -> None:
        deadline = time.monotonic() + self._connection.start_seconds
        while not (addresses := await self._client.scheduler.ncores()):
            if time.monotonic() > deadline:
                step = f"start one with `dask worker {self._address}`"
                raise refuse("dask-no-workers", f"the cluster has no workers; {step}")
            await asyncio.sleep(0.05)
        await asyncio.wait_for(self._check_scheduler(), _PROBE_SECONDS)
        await asyncio.gather(*map(self._admit_in_time, addresses))
        if self._unfit:
            raise Refusal(*(self._unfit[address] for address in sorted(self._unfit)))
        self._watching = asyncio.create_task(self._watch())

    async def _check_scheduler(self) -> None:
        """Refuses a scheduler that cannot unpickle our tasks, if it allows the question."""
        try:
            await self._client.run_on_scheduler(pkgutil.resolve_name, f"{task.__name__}:__name__")
        except ImportError:
            message = f"the scheduler {self._address} has no swaw that can use Dask; {_INSTALL}"
            raise refuse("dask-version", message) from None
        except ValueError:
            pass

    async def _admit(self, address: str) -> None:
        """Checks a worker, and either opens a channel to it or notes why it is unfit."""

        async def ask(*call: object) -> Any:
            return (await self._client.run(*call, workers=[address], on_error="return"))[address]

        worker = f"the worker {address}"
        if fault := _version_fault(worker, await ask(pkgutil.resolve_name, _VERSION)):
            self._unfit[address] = Problem("dask-version", fault)
        elif isinstance(found := await ask(task.prepare_worker), Exception):
            fault = f"{worker} cannot run modules ({found}); check its log"
            self._unfit[address] = Problem("dask-version", fault)
        elif self.platform not in ("", (info := WorkerInfo(*found)).platform):
            fault = f"{worker} is {info.platform}, but others are {self.platform}"
            step = "a Run needs workers of one platform"
            self._unfit[address] = Problem("dask-platform", f"{fault}; {step}")
        else:
            self.platform = info.platform
            self.channels[address] = WorkerChannel(
                self._connection, self._run, address, info, self._on_message, self._drop
            )

    async def _admit_in_time(self, address: str) -> None:
        seconds = max(self._connection.timeout, _LEAST_PROBE_SECONDS)
        try:
            await asyncio.wait_for(self._admit(address), seconds)
        except OSError:
            cause = f"the worker {address} does not answer the scheduler"
            step = "restart it, or check that the scheduler can reach that address"
            self._unfit[address] = Problem("dask-unreachable", f"{cause}; {step}")

    async def _admit_new_worker(self, address: str) -> None:
        """Checks one that joined, in its own task, since asking a dead worker takes long."""
        with contextlib.suppress(Exception):  # The next round asks again.
            await asyncio.wait_for(self._admit(address), _PROBE_SECONDS)
        del self._admitting[address]

    def _on_message(self, channel: WorkerChannel, ticket: int, kind: str, *details: Any) -> None:
        if ticket in self._submitted:
            self._submitted[ticket].on_message(channel, kind, *details)

    def _drop(self, channel: WorkerChannel, why: str) -> None:
        if self.channels.get(channel.address) is channel:
            del self.channels[channel.address]
            for attempt in list(self._submitted.values()):
                if attempt.channel is channel:
                    attempt.lose(why)
            channel.close()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            known = list(self.channels.values())
            try:
                present = await self._client.scheduler.ncores() if self._is_connected() else None
            except Exception:
                present = None
            if present is None:
                self._fail()
                return
            for channel in known:
                if channel.address not in present:
                    self._drop(channel, f"the worker {channel.address} has left the cluster")
            self._unfit = {one: why for one, why in self._unfit.items() if one in present}
            for new in set(present).difference(self.channels, self._unfit, self._admitting):
                self._admitting[new] = asyncio.create_task(self._admit_new_worker(new))
            self._avoid_unfit_workers()
            self._fail_attempts_without_a_worker()

    def _avoid_unfit_workers(self) -> None:
        """Places unclaimed attempts anew, since an unfit worker would never claim its task."""
        # To Dask an empty list means any worker, so ours names one that does not exist.
        allowed = (sorted(self.channels) or [self._run]) if self._unfit else None
        if allowed != self._allowed:
            self._allowed = allowed
            for attempt in [one for one in self._submitted.values() if one.channel is None]:
                attempt.place()

    async def wait_for_new_workers(self) -> None:
        """Waits until the workers that have joined are checked, and the unfit are avoided."""
        await asyncio.sleep(2 * _WATCH_SECONDS)
        if self._admitting:
            await asyncio.wait(list(self._admitting.values()))
        await asyncio.sleep(2 * _WATCH_SECONDS)

    def _is_connected(self) -> bool:
        return bool(self._client.status == "running")

    def _fail(self) -> None:
        self.failure = f"the scheduler {self._address} is gone; resume the Run when it is back"
        for attempt in list(self._submitted.values()):
            attempt.lose(self.failure)

    def _fail_attempts_without_a_worker(self) -> None:
        waiting = [attempt for attempt in self._submitted.values() if attempt.channel is None]
        wanted = {frozenset(attempt.needs.items()) for attempt in waiting}
        self._unserved_since = {
            needs: self._unserved_since.get(needs, time.monotonic())
            for needs in wanted.union(self._unserved_since)
            if not any(channel.info.meets(dict(needs)) for channel in self.channels.values())
        }
        for attempt in waiting:
            since = self._unserved_since.get(frozenset(attempt.needs.items()))
            if since is not None and time.monotonic() - since > self._connection.timeout:
                causes = [problem.message for problem in self._unfit.values()][:1]
                attempt.lose("; ".join(["no worker is left that can run it", *causes]))

    def submit(self, attempt: SubmittedAttempt, node_id: str) -> tuple[int, Any] | None:
        """A ticket and its Dask future; None if the scheduler is gone. Give both to `withdraw`."""
        if self.failure is None and not self._is_connected():
            self._fail()
        if self.failure is not None:
            return None
        ticket = next(self._tickets)
        key = (self._run, node_id, ticket)
        restrictions = {"resources": dict(attempt.needs) or None, "workers": self._allowed}
        future = self._client.submit(task.hold_thread, *key, key=key, **restrictions)
        self._submitted[ticket] = attempt
        return ticket, future

    def withdraw(self, ticket: int, future: Any) -> None:
        """Lets go of a ticket. If its task is still running, the worker kills the module."""
        del self._submitted[ticket]
        future.release()

    async def aclose(self) -> None:
        for running in filter(None, (self._watching, *self._admitting.values())):
            running.cancel()
        channels, self.channels = list(self.channels.values()), {}
        if self.failure is None and self._is_connected():
            closing = [channel.ask("close", 0) for channel in channels]
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await asyncio.gather(*closing, return_exceptions=True)
        for channel in channels:
            channel.close()
