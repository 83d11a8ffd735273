"""The supervisor's line to one worker."""

import asyncio
import collections
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, NamedTuple

from swaw_async.supervisor.executors.dask.wire import HANDLER, ReleaseName, seal, unseal


class Lost(Exception):
    """A worker, or the way to it, has failed."""


class WorkerError(Exception):
    """A worker could not do what it was asked, for instance because its disk is full."""


class Offer(NamedTuple):
    """What a worker says of itself."""

    platform: str
    threads: int
    resources: Mapping[str, float]

    def meets(self, needs: Mapping[str, float]) -> bool:
        return all(self.resources.get(name, 0) >= amount for name, amount in needs.items())


class Link:
    """Unless it is `direct`, it runs through the scheduler, often all that a caller can reach."""

    def __init__(self, client: Any, run: str, address: str, offer: Offer, direct: bool) -> None:
        self.address, self.offer = address, offer
        self.deliveries: dict[ReleaseName, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._client, self._run, self._direct = client, run, direct
        through = "" if direct else ", or to the scheduler,"
        self._loss = f"the connection to the worker {address}{through} was lost"
        self._tasks: set[asyncio.Task[Any]] = set()

    def _start(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # Whoever cared has heard of it.

    async def _request(self, verb: str, ticket: int, *arguments: object) -> Any:
        request = seal((self._run, verb, ticket, *arguments))
        try:
            if self._direct:
                sealed = await getattr(self._client.rpc(self.address), HANDLER)(request=request)
            else:
                message = {"op": HANDLER, "request": request}
                sealed = await self._client.scheduler.proxy(worker=self.address, msg=message)
            error, answer = unseal(sealed)
        except Exception as failure:  # The scheduler passes a worker's errors on as Exception.
            raise Lost(self._loss) from failure
        if error is not None:
            raise WorkerError(f"on the worker {self.address}: {error}")
        return answer

    async def ask(self, verb: str, ticket: int, *arguments: object) -> Any:
        """Dask's connections are not made for anyio's cancellation, so a task stands between."""
        task = self._start(self._request(verb, ticket, *arguments))
        await asyncio.wait([task])
        if task.cancelled():
            raise Lost(self._loss)
        return task.result()

    def tell(self, verb: str, ticket: int, *arguments: object) -> None:
        self._start(self._insist(verb, ticket, *arguments))

    async def _insist(self, verb: str, ticket: int, *arguments: object) -> None:
        try:
            await self._request(verb, ticket, *arguments)
        except Lost as lost:  # A module must not wait for ever for a word that never came.
            self._on_break(self, str(lost))

    def listen(self, on_news: Callable[..., None], on_break: Callable[["Link", str], None]) -> None:
        self._on_break = on_break
        self._start(self._listen(on_news))

    async def _listen(self, on_news: Callable[..., None]) -> None:
        why = f"the worker {self.address} has stopped serving this Run"
        try:
            news = await self._request("poll", 0, True)
            while news is not None:
                for item in news:
                    on_news(self, *item)
                news = await self._request("poll", 0, False)
        except (Lost, WorkerError) as error:
            why = str(error)
        finally:
            self._on_break(self, why)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
