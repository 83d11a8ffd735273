"""Waits for a server that says it is busy, within bounds."""

import math
import time
from collections.abc import Callable, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

import anyio

from swaw_async.home.spaces.mounts.faults import RemoteFault

if TYPE_CHECKING:
    from aiohttp import ClientHandlerType, ClientRequest, ClientResponse

BUSY_STATUSES = (429, 503)
MAX_TRIES = 5
MAX_WAIT_SECONDS = 60
_FIRST_WAIT_SECONDS = 0.5
# Is told the seconds of each wait as it begins.
OnWait = Callable[[float], None]


def _moment(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _asked_seconds(headers: Mapping[str, str]) -> float | None:
    """The wait that `Retry-After` asks for, if it can be read."""
    text = headers.get("retry-after", "").strip()
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    if (until := _moment(text)) is None:
        return None
    # The date is by the server's clock, which need not agree with ours.
    return max(0, until - (_moment(headers.get("date", "")) or time.time()))


def seconds_to_wait(status: int, headers: Mapping[str, str], tries: int) -> float:
    """How long to wait after this many busy answers. Beyond the bounds, it raises instead."""
    seconds = _asked_seconds(headers)
    if seconds is not None and seconds > MAX_WAIT_SECONDS:
        cause = f"the server is busy (HTTP {status}) and asks for a wait of {seconds:.0f} s"
        bound = f"a sync waits at most {MAX_WAIT_SECONDS} s"
        raise RemoteFault(f"{cause}, but {bound}", "sync again after that time")
    if tries >= MAX_TRIES:
        cause = f"the server is still busy (HTTP {status}) after {tries} tries"
        raise RemoteFault(cause, "sync again later")
    return _FIRST_WAIT_SECONDS * math.pow(2, tries - 1) if seconds is None else seconds


class RetryWhenBusy:
    """An aiohttp middleware. While one request waits, the mount's other requests wait too."""

    def __init__(self, on_wait: OnWait) -> None:
        self._on_wait = on_wait
        self._turn = anyio.Lock()
        self._fault: RemoteFault | None = None

    async def __call__(
        self, request: "ClientRequest", send: "ClientHandlerType"
    ) -> "ClientResponse":
        async with self._turn:
            self._raise_if_given_up()
        response = await send(request)
        if response.status not in BUSY_STATUSES:
            return response
        tries = 1
        due = self._next_try(response, tries)
        # Retries that all set out together would be turned away together again.
        async with self._turn:
            while True:
                self._raise_if_given_up()
                self._on_wait(due - anyio.current_time())
                await anyio.sleep_until(due)
                response = await send(request)
                if response.status not in BUSY_STATUSES:
                    return response
                tries += 1
                due = self._next_try(response, tries)

    def _next_try(self, response: "ClientResponse", tries: int) -> float:
        response.release()
        try:
            return anyio.current_time() + seconds_to_wait(response.status, response.headers, tries)
        except RemoteFault as fault:
            self._fault = fault
            raise

    def _raise_if_given_up(self) -> None:
        """Keeps fsspec from following a HEAD that failed with a GET at once."""
        if self._fault:
            raise self._fault
