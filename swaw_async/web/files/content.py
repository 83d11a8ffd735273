"""Serves a Run's files at addresses of their own, which hold no token and allow no script."""

import mimetypes
import os
from collections.abc import Iterator
from urllib.parse import quote, unquote_to_bytes

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from swaw_async import DataHome
from swaw_async.api.datahome import off_loop
from swaw_async.api.run_files import real_path_of
from swaw_async.protocol.errors import Refusal
from swaw_async.web.files.zipping import chunks_of, zipped
from swaw_async.web.messages import attachment

# A report may have its styles and pictures. In the sandbox it is a site of its own.
_POLICY = (
    "sandbox; default-src 'none'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "font-src data:; media-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SHOWN_AS_THEY_ARE = ("image/", "audio/", "video/", "text/html", "text/css", "application/pdf")
_BINARY = "application/octet-stream"
# This leaves out Windows's registry, whose types are often wrong.
_types = mimetypes.MimeTypes()


def _media_type(name: str, path: str) -> str:
    """Whatever else has no NUL at its start is shown as text."""
    guessed, compression = _types.guess_type(f"file{os.path.splitext(name)[1]}")
    if guessed and guessed.startswith(_SHOWN_AS_THEY_ARE) and not compression:
        return guessed
    with open(path, "rb") as file:
        return _BINARY if b"\0" in file.read(4096) else "text/plain"


def _response(run_directory: str, relative: str, *, is_saved: bool) -> Response:
    path, name = real_path_of(run_directory, relative), relative.rstrip("/").rpartition("/")[2]
    headers = {"content-security-policy": _POLICY}
    chunks: Iterator[bytes]
    if os.path.isdir(path) and not is_saved:  # A report links to its parts in this way.
        directory = "." if relative.endswith("/") else quote(name, errors="surrogateescape")
        return RedirectResponse(f"{directory}/index.html")
    if os.path.isdir(path):
        chunks, media_type = zipped(path, name), "application/zip"
        headers |= attachment(f"{name}.zip")
    else:
        chunks, media_type = chunks_of(path), _media_type(name, path)
        if is_saved or media_type == _BINARY:
            headers |= attachment(name)
    return StreamingResponse(chunks, 200, headers, media_type)


class FileServer:
    """Answers `/files/KEY/RUN/PATH`, once the guard has checked the key."""

    def __init__(self, home: DataHome) -> None:
        self._home = home

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A file's name need not be UTF-8, which `path` has taken it for.
        address = unquote_to_bytes(scope["raw_path"]).decode(errors="surrogateescape")
        run_id, _, relative = address.split("/", 3)[3].partition("/")
        is_saved = "save" in Request(scope).query_params
        try:
            record = await self._home.record(run_id)
            response = await off_loop(
                lambda: _response(record.directory, relative, is_saved=is_saved)
            )
        except Refusal as refusal:
            response = PlainTextResponse(f"{refusal}\n".encode(errors="backslashreplace"), 404)
        await response(scope, receive, send)
