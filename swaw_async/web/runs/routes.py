"""The calls that list, show, follow and cancel Runs."""

import contextlib
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from swaw_async import DataHome, RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.history import event_batches
from swaw_async.web import messages
from swaw_async.web.messages import encode, json_response, parse
from swaw_async.web.runner import Runner
from swaw_async.web.runs import views
from swaw_async.web.runs.history import History

_EVENTS_PER_LINE = 2000


class RunRoutes:
    def __init__(self, home: DataHome, runner: Runner) -> None:
        self._home, self._runner = home, runner
        self._history = History(home)
        self.routes = [
            Route("/api/runs", self._runs),
            Route("/api/runs/{run}", self._run),
            Route("/api/runs/{run}/events", self._events),
            Route("/api/runs/{run}/cancel", self._cancel, methods=["POST"]),
        ]

    async def _runs(self, request: Request) -> Response:
        query = await parse(request, messages.HistoryQuery)
        return await off_loop(lambda: json_response(self._history.find(query)))

    async def _run(self, request: Request) -> Response:
        record = await self._home.record(request.path_params["run"])
        more = {"beganHere": self._runner.began_here(record.id)}
        return await off_loop(lambda: json_response(views.run_view(record) | more))

    async def _events(self, request: Request) -> Response:
        skip = (await parse(request, messages.EventsQuery)).skip
        lines = self._event_lines(await self._home.record(request.path_params["run"]), skip)
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def _event_lines(self, record: RunRecord, skip: int) -> AsyncIterator[bytes]:
        """The stream of `DataHome.follow`, with each batch as a JSON array on one line."""
        batches = event_batches(self._home.layout, record)
        async with contextlib.aclosing(batches):
            was_stopped = False
            async for batch in batches:
                for at in range(skip, len(batch), _EVENTS_PER_LINE):
                    events = batch[at : at + _EVENTS_PER_LINE]
                    yield encode([event.to_json() for event in events]) + b"\n"
                skip = max(0, skip - len(batch))
                if was_stopped:  # This is a round late, so that the last events get out.
                    return
                was_stopped = self._runner.has_stopped

    async def _cancel(self, request: Request) -> Response:
        body = await parse(request, messages.CancelBody)
        await self._runner.cancel(request.path_params["run"], force=body.force)
        return json_response({})
