"""The calls that read, search and save a log."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from anyio.from_thread import check_cancelled
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from swaw_async import DataHome
from swaw_async.api.datahome import off_loop
from swaw_async.api.run_files import StoredLog, open_log
from swaw_async.protocol.names import parse_id_in_a_run
from swaw_async.web import messages
from swaw_async.web.logs.pages import read_page
from swaw_async.web.logs.search import search
from swaw_async.web.long_work import while_wanted
from swaw_async.web.messages import attachment, json_response, parse

_CHUNK = 2**20


class LogRoutes:
    def __init__(self, home: DataHome) -> None:
        self._home = home
        self.routes = [
            Route("/api/runs/{run}/log", self._page),
            Route("/api/runs/{run}/log/matches", self._matches),
            Route("/api/runs/{run}/log/download", self._download),
        ]

    async def _log(
        self, request: Request, query: messages.LogQuery
    ) -> AbstractContextManager[StoredLog]:
        record = await self._home.record(request.path_params["run"])
        return open_log(record.directory, parse_id_in_a_run(query.node), query.attempt, query.kind)

    async def _page(self, request: Request) -> Response:
        query = await parse(request, messages.LogPageQuery)
        opening = await self._log(request, query)

        def read() -> Response:
            with opening as log:
                return json_response(read_page(log, query.start, query.end, query.find, query.at))

        return await off_loop(read)

    async def _matches(self, request: Request) -> Response:
        query = await parse(request, messages.LogSearchQuery)
        opening = await self._log(request, query)

        def read() -> Response:
            with opening as log:
                offsets, has_more = search(log, query.find, check_cancelled)
            return json_response({"offsets": offsets, "hasMore": has_more})

        return await while_wanted(request, lambda: off_loop(read))

    async def _download(self, request: Request) -> Response:
        query = await parse(request, messages.LogQuery)
        opening = await self._log(request, query)

        def chunks() -> Iterator[bytes]:
            with opening as log:
                for start in range(0, log.size, _CHUNK):
                    yield log.read(start, start + _CHUNK)

        ending = {"both": "log", "jsonl": "jsonl"}.get(query.kind, f"{query.kind}.log")
        name = f"{query.node.partition('/')[2].replace('/', '-')}.{query.attempt}.{ending}"
        return StreamingResponse(chunks(), 200, attachment(name), "application/octet-stream")
