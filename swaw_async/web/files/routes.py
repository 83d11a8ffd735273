"""The call that says what lies at a path in a Run."""

import os
from typing import Any
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swaw_async import DataHome, RunRecord
from swaw_async.api.datahome import off_loop
from swaw_async.api.run_files import FileEntry, entry_at
from swaw_async.protocol.errors import printable
from swaw_async.protocol.natural_order import natural_key
from swaw_async.system.files import under
from swaw_async.web import messages
from swaw_async.web.guard import Access
from swaw_async.web.messages import json_response, parse

MOST_LISTED = 500


class FileRoutes:
    def __init__(self, home: DataHome, access: Access) -> None:
        self._home, self._access = home, access
        self.routes = [Route("/api/runs/{run}/files", self._files)]

    async def _files(self, request: Request) -> Response:
        query = await parse(request, messages.FilesQuery)
        record = await self._home.record(request.path_params["run"])
        relative = unquote(query.path, errors="surrogateescape")
        return await off_loop(lambda: json_response(self._listing(record, relative, query.skip)))

    def _listing(self, record: RunRecord, relative: str, skip: int) -> dict[str, Any]:
        found = entry_at(record.directory, relative)
        is_listed = found.kind == "directory" and found.real_path is not None
        names = sorted(os.listdir(found.real_path) if is_listed else [], key=natural_key)[skip:]
        paths = [f"{relative}/{name}" for name in names[:MOST_LISTED]]
        entries = [self._entry(record, one, entry_at(record.directory, one)) for one in paths]
        return self._entry(record, relative, found) | {
            "absolutePath": printable(os.path.normpath(under(record.directory, relative))),
            "entries": sorted(entries, key=lambda one: one["kind"] != "directory"),
            "unlisted": len(names) - len(entries),
        }

    def _entry(self, record: RunRecord, relative: str, found: FileEntry) -> dict[str, Any]:
        path = quote(relative, errors="surrogateescape")
        return {
            "name": printable(relative.rpartition("/")[2]),
            "path": path,
            "kind": found.kind,
            "size": found.size,
            "address": found.real_path and self._access.files_address(record.id) + path,
        }
