"""Blocking calls on threads that never hold up an error or the end of the process."""

import asyncio
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


async def on_a_thread(work: Callable[[], Result]) -> Result:
    """After Ctrl-C, Python would wait at its exit for one of anyio's threads to finish."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def serve() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=serve, name="swaw-work", daemon=True).start()
    return await asyncio.wrap_future(future)


def map_on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """The first error is raised at once.

    The standard pool would make an error, and Ctrl-C, wait for every transfer under way.
    """
    pending = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}
    ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    lock = threading.Lock()

    def take() -> tuple[int, Item] | None:
        with lock:
            return pending.pop() if pending else None

    def serve() -> None:
        try:
            for index, item in iter(take, None):
                results[index] = work(item)
        except BaseException as error:
            with lock:
                pending.clear()
            ended.put(error)
        else:
            ended.put(None)

    count = min(threads, len(items))
    for _ in range(count):
        threading.Thread(target=serve, name="swaw-transfer", daemon=True).start()
    for _ in range(count):
        if (error := ended.get()) is not None:
            raise error
    return [results[index] for index in range(len(items))]
