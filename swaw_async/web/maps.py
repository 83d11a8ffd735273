"""The calls that browse and search the maps."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swaw_async import DataHome
from swaw_async.api.browse import describe_for_a_reader, list_directory, summarize
from swaw_async.api.datahome import off_loop
from swaw_async.api.tasks import params_of_task
from swaw_async.protocol.names import parse_node_id
from swaw_async.web import messages
from swaw_async.web.messages import json_response, parse

_MOST_MATCHES = 200


class MapRoutes:
    def __init__(self, home: DataHome) -> None:
        self._home, self._layout = home, home.layout
        self.routes = [
            Route("/api/directory", self._directory),
            Route("/api/glimpses", self._summaries, methods=["POST"]),
            Route("/api/node", self._node),
            Route("/api/find", self._find),
        ]

    async def _directory(self, request: Request) -> Response:
        query = await parse(request, messages.DirectoryQuery)
        names, problems = await off_loop(lambda: list_directory(self._layout, query.node))
        return json_response({"names": names, "problems": [one.to_json() for one in problems]})

    async def _summaries(self, request: Request) -> Response:
        body = await parse(request, messages.SummariesBody)
        ids = [parse_node_id(node, allow_map=True) for node in body.nodes]
        entries, broken = await off_loop(lambda: summarize(self._layout, ids, body.language))
        return json_response([one._asdict() | {"isBroken": one.id in broken} for one in entries])

    async def _node(self, request: Request) -> Response:
        query = await parse(request, messages.NodeQuery)
        node_id = parse_node_id(query.node, allow_map=True)
        node = await off_loop(lambda: describe_for_a_reader(self._layout, node_id, query.language))
        of_task = await off_loop(lambda: params_of_task(self._layout, node_id))
        params = of_task or node["settings"].get("params", {})
        more = {"children": len(node["children"]), "isTask": of_task is not None, "params": params}
        return json_response(node | more)

    async def _find(self, request: Request) -> Response:
        query = await parse(request, messages.FindQuery)
        found = await self._home.find(query.words, limit=_MOST_MATCHES, language=query.language)
        return json_response(found.to_json())
