"""The workers of a cluster as one Run sees them: which are fit, and which have come or gone."""

import asyncio
import contextlib
import itertools
import os
import pkgutil
import time
from collections.abc import Mapping
from typing import Any, Protocol

import anyio

import swaw_async
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.supervisor.executors.dask import task
from swaw_async.supervisor.executors.dask.channel import Link, Offer

_WATCH_SECONDS = 0.25
_PROBE_SECONDS = 30.0
_LEAST_PROBE_SECONDS = 5.0
_CLOSE_SECONDS = 3.0
_VERSION = "swaw_async:__version__"
_INSTALL = f"install swaw-async[dask]=={swaw_async.__version__} there"


class Holder(Protocol):
    """The attempt that holds a ticket. `link` is None until a worker has claimed it."""

    link: Link | None
    needs: Mapping[str, float]

    def hear(self, link: Link, kind: str, *details: Any) -> None: ...

    def lose(self, why: str) -> None: ...

    def place(self) -> None:
        """Takes a new ticket in place of one that no worker has claimed."""


def _version_fault(who: str, found: object) -> str | None:
    if isinstance(found, ImportError):
        return f"{who} has no swaw; {_INSTALL}"
    if isinstance(found, OSError):
        raise found  # It says nothing of the worker's swaw, and may pass.
    if isinstance(found, Exception):
        return f"{who} cannot be asked for its version of swaw ({found}); check its log"
    if found != swaw_async.__version__:
        return f"{who} has swaw {found}, not {swaw_async.__version__}; {_INSTALL}, and restart it"
    return None


class Fleet:
    def __init__(self, client: Any, address: str, direct: bool, patience: float) -> None:
        """An attempt waits `patience` seconds for a worker to replace the last that suited it."""
        self._client, self._address, self._direct = client, address, direct
        self._patience = patience
        self._run = f"swaw-{os.urandom(16).hex()}"
        self._tickets = itertools.count(1)
        self._holders: dict[int, Holder] = {}
        self._unfit: dict[str, Problem] = {}
        # The workers that tasks may go to. None, while all are fit, leaves Dask a free hand.
        self._allowed: list[str] | None = None
        self._unserved_since: dict[frozenset[tuple[str, float]], float] = {}
        self._watching: asyncio.Task[None] | None = None
        self._admitting: dict[str, asyncio.Task[None]] = {}
        self.links: dict[str, Link] = {}
        self.platform = ""
        # Why nothing more can run, once the scheduler is gone.
        self.failure: str | None = None

    async def open(self, wait_seconds: float) -> None:
        deadline = time.monotonic() + wait_seconds
        while not (addresses := await self._client.scheduler.ncores()):
            if time.monotonic() > deadline:
                step = f"start one with `dask worker {self._address}`"
                raise refuse("dask-no-workers", f"the cluster has no workers; {step}")
            await asyncio.sleep(0.05)
        async with asyncio.timeout(_PROBE_SECONDS):
            await self._check_scheduler()
        await asyncio.gather(*map(self._admit_in_time, addresses))
        if self._unfit:
            raise Refusal(*(self._unfit[address] for address in sorted(self._unfit)))
        self._watching = asyncio.create_task(self._watch())

    async def _check_scheduler(self) -> None:
        """It unpickles each task. One that allows no such question gets the benefit of doubt."""
        try:
            await self._client.run_on_scheduler(pkgutil.resolve_name, f"{task.__name__}:__name__")
        except ImportError:
            message = f"the scheduler {self._address} has no swaw that can use Dask; {_INSTALL}"
            raise refuse("dask-version", message) from None
        except ValueError:
            pass

    async def _examine(self, address: str) -> Offer | Problem:
        async def ask(*call: object) -> Any:
            return (await self._client.run(*call, workers=[address], on_error="return"))[address]

        who = f"the worker {address}"
        if fault := _version_fault(who, await ask(pkgutil.resolve_name, _VERSION)):
            return Problem("dask-version", fault)
        if isinstance(found := await ask(task.prepare_worker), Exception):
            return Problem("dask-version", f"{who} cannot run modules ({found}); check its log")
        offer = Offer(**found)
        self.platform = self.platform or offer.platform
        if offer.platform != self.platform:
            fault = f"{who} is {offer.platform}, but others are {self.platform}"
            return Problem("dask-platform", f"{fault}; a Run needs workers of one platform")
        return offer

    async def _admit(self, address: str) -> None:
        found = await self._examine(address)
        if isinstance(found, Problem):
            self._unfit[address] = found
        else:
            link = self.links[address] = Link(self._client, self._run, address, found, self._direct)
            link.listen(self._hear, self._drop)

    async def _admit_in_time(self, address: str) -> None:
        try:
            await asyncio.wait_for(self._admit(address), max(self._patience, _LEAST_PROBE_SECONDS))
        except OSError:
            cause = f"the worker {address} does not answer the scheduler"
            step = "restart it, or check that the scheduler can reach that address"
            self._unfit[address] = Problem("dask-unreachable", f"{cause}; {step}")

    async def _admit_newcomer(self, address: str) -> None:
        """Each has its own task, since asking one that has just died takes long."""
        with contextlib.suppress(Exception):  # The next round asks again.
            await asyncio.wait_for(self._admit(address), _PROBE_SECONDS)
        del self._admitting[address]

    def _hear(self, link: Link, ticket: int, kind: str, *details: Any) -> None:
        if ticket in self._holders:
            self._holders[ticket].hear(link, kind, *details)

    def _drop(self, link: Link, why: str) -> None:
        if self.links.get(link.address) is link:
            del self.links[link.address]
            for holder in list(self._holders.values()):
                if holder.link is link:
                    holder.lose(why)
            link.close()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            known = list(self.links.values())
            try:
                present = await self._client.scheduler.ncores() if self._is_connected() else None
            except Exception:
                present = None
            if present is None:
                return self._fail()
            for link in known:
                if link.address not in present:
                    self._drop(link, f"the worker {link.address} has left the cluster")
            self._unfit = {one: why for one, why in self._unfit.items() if one in present}
            for new in set(present).difference(self.links, self._unfit, self._admitting):
                self._admitting[new] = asyncio.create_task(self._admit_newcomer(new))
            self._steer_clear_of_the_unfit()
            self._give_up_on_the_unserved()

    def _steer_clear_of_the_unfit(self) -> None:
        """A task that Dask gave to an unfit worker would never be claimed."""
        # To Dask an empty list means any worker, so ours names one that does not exist.
        allowed = (sorted(self.links) or [self._run]) if self._unfit else None
        if allowed != self._allowed:
            self._allowed = allowed
            for holder in [one for one in self._holders.values() if one.link is None]:
                holder.place()

    async def await_newcomers(self) -> None:
        """Until the workers that have joined by now are checked, and the unfit are avoided."""
        await asyncio.sleep(2 * _WATCH_SECONDS)
        if self._admitting:
            await asyncio.wait(list(self._admitting.values()))
        await asyncio.sleep(2 * _WATCH_SECONDS)

    def _is_connected(self) -> bool:
        return bool(self._client.status == "running")

    def _fail(self) -> None:
        self.failure = f"the scheduler {self._address} is gone; resume the Run when it is back"
        for holder in list(self._holders.values()):
            holder.lose(self.failure)

    def _give_up_on_the_unserved(self) -> None:
        waiting = [holder for holder in self._holders.values() if holder.link is None]
        wanted = {frozenset(holder.needs.items()) for holder in waiting}
        self._unserved_since = {
            needs: self._unserved_since.get(needs, time.monotonic())
            for needs in wanted.union(self._unserved_since)
            if not any(link.offer.meets(dict(needs)) for link in self.links.values())
        }
        for holder in waiting:
            since = self._unserved_since.get(frozenset(holder.needs.items()))
            if since is not None and time.monotonic() - since > self._patience:
                causes = [problem.message for problem in self._unfit.values()][:1]
                holder.lose("; ".join(["no worker is left that can run it", *causes]))

    def submit(self, holder: Holder, node_id: str) -> tuple[int, Any] | None:
        """A ticket and its Dask future; None if the scheduler is gone. Give both to `withdraw`."""
        if self.failure is None and not self._is_connected():
            self._fail()
        if self.failure is not None:
            return None
        ticket = next(self._tickets)
        options: dict[str, Any] = {"resources": dict(holder.needs)} if holder.needs else {}
        if self._allowed is not None:
            options["workers"] = self._allowed
        key = (self._run, node_id, ticket)
        future = self._client.submit(task.hold_thread, *key, key=key, **options)
        self._holders[ticket] = holder
        return ticket, future

    def withdraw(self, ticket: int, future: Any) -> None:
        """If the task is still running, its worker kills the module."""
        del self._holders[ticket]
        future.release()

    async def close(self) -> None:
        for running in (self._watching, *self._admitting.values()):
            if running is not None:
                running.cancel()
        links, self.links = list(self.links.values()), {}
        if self.failure is None and self._is_connected():
            with anyio.move_on_after(_CLOSE_SECONDS):
                closing = [link.ask("close", 0) for link in links]
                await asyncio.gather(*closing, return_exceptions=True)
        for link in links:
            link.close()
