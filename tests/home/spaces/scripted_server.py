"""A web server on loopback whose every answer a test sets."""

import contextlib
import socket
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SIGN_IN_FORM = '<html><form><input type="password"></form><a href="reset">Forgot it?</a></html>'


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes = b""


class Request(NamedTuple):
    method: str
    target: str
    headers: dict


def file(content, media_type="text/plain", **headers):
    body = content.encode() if isinstance(content, str) else content
    usual = {"Content-Type": media_type, "ETag": f'"{zlib.crc32(body)}"'}
    return Reply(200, usual | {k.replace("_", "-"): v for k, v in headers.items()}, body)


def page(html, **headers):
    return file(html, "text/html; charset=utf-8", **headers)


def index(*names, more="", **headers):
    return page("".join(f'<a href="{name}">{name}</a>' for name in names) + more, **headers)


def redirect(location, status=302):
    return Reply(status, {"Location": location})


def in_turn(*replies):
    """Gives each reply once, and the last from then on."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        request = Request(self.command, self.path, dict(self.headers))
        self.server.requests.append(request)
        routes, path = self.server.routes, self.path.partition("?")[0]
        keys = (f"{self.command} {self.path}", self.path, f"{path}?*")
        reply = next((routes[key] for key in keys if key in routes), Reply(404, {}))
        status, headers, body = reply(request) if callable(reply) else reply
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def handle(self):
        with contextlib.suppress(ConnectionError):  # A client may leave without reading a body.
            super().handle()


class ScriptedServer(ThreadingHTTPServer):
    """`routes` maps `/path`, `HEAD /path` or `/path?*` to a reply, or to a function giving one."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.routes, self.requests = {}, []
        self._is_closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not self._is_closing:
            self.handle_request()

    def server_close(self):
        self._is_closing = True
        socket.create_connection(self.server_address).close()  # This ends the wait for a request.
        self._thread.join()
        super().server_close()

    def targets(self):
        return [request.target for request in self.requests]
