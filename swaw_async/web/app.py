"""The page's files, and the calls behind it."""

import os
import sys
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swaw_async import DataHome, __version__
from swaw_async.api.pictures import strokes
from swaw_async.protocol.errors import Refusal, io_refusal, quoted, refuse
from swaw_async.protocol.names import LANGUAGES
from swaw_async.web.files.routes import FileRoutes
from swaw_async.web.guard import Access
from swaw_async.web.logs.routes import LogRoutes
from swaw_async.web.maps import MapRoutes
from swaw_async.web.messages import json_response
from swaw_async.web.plans.routes import PlanRoutes
from swaw_async.web.runner import Runner
from swaw_async.web.runs.repeating import RepeatRoutes
from swaw_async.web.runs.routes import RunRoutes

# Windows takes media types from the registry, where .js is often wrong.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def _files_in(directory: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for found in directory.iterdir():
        if found.is_dir():
            yield from _files_in(found, f"{prefix}{found.name}/")
        else:
            yield prefix + found.name, found.read_bytes()


class _PageRoutes:
    def __init__(self, home: DataHome) -> None:
        self._home = home
        self._files = dict(_files_in(resources.files("swaw_async.web") / "static"))
        self.routes = [
            Route("/", self._file),
            Route("/static/{name:path}", self._file),
            Route("/api/about", self._about),
        ]

    async def _file(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._files:
            return Response("Not Found", 404, media_type="text/plain")
        return Response(self._files[name], media_type=_TYPES.get(name.rpartition(".")[2]))

    async def _about(self, request: Request) -> Response:
        layout = self._home.layout
        about = {
            "project": os.path.basename(layout.project),
            "projectPath": layout.project,
            "exportPath": layout.path("export"),
            "separator": os.sep,
            "user": self._home.user,
            "version": __version__,
            "languages": list(LANGUAGES),
            "strokes": strokes(),
            "canAudit": sys.platform == "linux",
        }
        return json_response(about)


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        error = io_refusal(error)
    if isinstance(error, Refusal):
        return json_response(error.to_json(), 400)
    message = f"swaw has a bug: {quoted(repr(error))}; report it with the output of SWAW_DEBUG=1"
    return json_response(refuse("internal", message).to_json(), 500)


def make_app(home: DataHome, runner: Runner, access: Access) -> Starlette:
    routes = [
        *_PageRoutes(home).routes,
        *MapRoutes(home).routes,
        *PlanRoutes(home, runner).routes,
        *RunRoutes(home, runner).routes,
        *RepeatRoutes(home, runner).routes,
        *LogRoutes(home).routes,
        *FileRoutes(home, access).routes,
    ]
    on_errors = dict.fromkeys((Refusal, OSError, Exception), _error_response)
    return Starlette(routes=routes, exception_handlers=on_errors)
