"""One attempt of a service: its process, and beside it the wait for its sign."""

import functools
from collections.abc import Awaitable, Callable

import anyio

from swaw_async.planner.plan import PlanNode
from swaw_async.protocol import reasons
from swaw_async.protocol.durations import format_duration
from swaw_async.supervisor.executors.base import Exit, NodeFailure, StopRequest
from swaw_async.supervisor.services.signs import HttpSign, LogSign, PortSign, Sign

# The pause between two looks grows from the first of these to the second.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25
# How long a server that is there already may take to answer.
_EARLIER_SERVER_SECONDS = 1.0
CallProbe = Callable[[PlanNode, StopRequest], Awaitable[Exit]]


class _ProbeSign:
    """A node that succeeds."""

    def __init__(self, probe: PlanNode, call: CallProbe) -> None:
        self._probe, self._call = probe, call

    async def missing(self) -> str | None:
        # Cancelling the call kills its processes, so this request is only for its timeout.
        stop = StopRequest(grace=0)
        stop.set_timeout(self._probe.settings.timeout)
        try:
            failure, code, message, _ = await self._call(self._probe, stop)
        finally:
            stop.set_timeout(None)
        if failure == reasons.SPAWN:
            raise NodeFailure(failure, f"{self._probe.id}: {message}")
        how = f"exit {code}" if failure == reasons.EXIT else failure
        return f"{self._probe.id} fails ({how})" if failure else None


class ServiceAttempt:
    def __init__(
        self, node: PlanNode, log_stem: str, stop: StopRequest, call_probe: CallProbe
    ) -> None:
        assert node.contract.ready is not None
        self._ready, self._stop = node.contract.ready, stop
        self._seconds = min(self._ready.timeout, node.settings.timeout or self._ready.timeout)
        self._sign: Sign
        if node.probe is not None:
            self._sign = _ProbeSign(node.probe, call_probe)
        elif self._ready.http is not None:
            self._sign = HttpSign(self._ready.http, self._seconds / 2)
        elif self._ready.log is not None:
            self._sign = LogSign(self._ready.log, log_stem)
        else:
            self._sign = PortSign(int(self._ready.port or 0))
        self._missing: str | None = "the first look for its sign has not ended"
        self._failure: NodeFailure | OSError | None = None

    async def run(
        self, call: Callable[[], Awaitable[Exit]], on_ready: Callable[[], Awaitable[None]]
    ) -> Exit:
        """Runs the module until it exits or is stopped. Either way the result is a failure."""
        await self._refuse_an_earlier_server()
        self._stop.set_timeout(self._seconds)
        ended = Exit(None)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._guarded, functools.partial(self._wait_for_sign, on_ready))
            try:
                ended = await call()
            except (NodeFailure, OSError) as error:  # The task group would wrap it.
                self._failure = error
            tasks.cancel_scope.cancel()
        if self._failure is not None:
            raise self._failure
        return self._explained(ended)

    async def _refuse_an_earlier_server(self) -> None:
        """Its dependents would otherwise work with a stranger."""
        if not isinstance(self._sign, PortSign | HttpSign):
            return
        with anyio.move_on_after(_EARLIER_SERVER_SECONDS):
            if await self._sign.missing() is None:
                port, url = self._ready.port, self._ready.http
                cause = f"{url} already answered" if url else f"port {port} was already open"
                step = "stop the program that listens there, or choose another port"
                raise NodeFailure(reasons.SPAWN, f"{cause} before the service started; {step}")

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except (NodeFailure, OSError) as error:
            self._failure = error
            self._stop.request(reasons.CANCELLED)

    async def _wait_for_sign(self, on_ready: Callable[[], Awaitable[None]]) -> None:
        pause = _FIRST_PAUSE
        while self._stop.reason is None:
            await anyio.sleep(pause)
            missing = await self._sign.missing()
            if self._stop.reason is not None:
                return
            self._missing = missing
            if missing is None:
                self._stop.set_timeout(None)
                await on_ready()
                return
            pause = min(pause * 1.2, _LONGEST_PAUSE)

    def _explained(self, ended: Exit) -> Exit:
        if ended.failure == reasons.TIMEOUT:
            waited = format_duration(self._seconds)
            return ended._replace(message=f"not ready after {waited}: {self._missing}")
        if ended.failure is None:
            when = "before it was ready" if self._missing else "before it was told to stop"
            step = "if it made itself a daemon, stop that, and have it stay in the foreground"
            said = f"it exited with 0 {when}; {step}"
            return ended._replace(failure=reasons.ENDED_EARLY, message=said)
        return ended
