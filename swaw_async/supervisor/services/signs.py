"""The signs by which a service is seen to be ready."""

import codecs
import contextlib
import http.client
import ssl
import string
import urllib.parse
from typing import Protocol

import anyio
from anyio.abc import SocketAttribute

from swaw_async.protocol.errors import quoted
from swaw_async.protocol.escape_sequences import without_sequences
from swaw_async.supervisor.output.capture import SUFFIXES
from swaw_async.system.threads import on_a_thread

_LOOPBACK = ("127.0.0.1", "::1")
# Windows takes two seconds to refuse a connection, and an open loopback port answers at once.
_CONNECT_SECONDS = 0.25
_LOG_CHUNK = 1024 * 1024
# How much output is searched again, as the text or a colour within it may span two reads.
_LOG_OVERLAP = 4096


class Sign(Protocol):
    async def missing(self) -> str | None:
        """What is not yet as it should be, or None if the sign shows."""


class PortSign:
    def __init__(self, port: int) -> None:
        self._port = port

    async def missing(self) -> str | None:
        for address in _LOOPBACK:
            with contextlib.suppress(OSError), anyio.move_on_after(_CONNECT_SECONDS):
                async with await anyio.connect_tcp(address, self._port) as stream:
                    # Now and then, a connection to a closed port is given that port as its own.
                    if stream.extra(SocketAttribute.local_port) != self._port:
                        return None
        return f"port {self._port} is closed"


class HttpSign:
    def __init__(self, url: str, seconds: float) -> None:
        self._url, self._seconds = url, seconds

    async def missing(self) -> str | None:
        try:
            status = await on_a_thread(self._status)
        except (OSError, http.client.HTTPException) as error:
            return f"{self._url} does not answer: {getattr(error, 'strerror', None) or error}"
        return None if status < 400 else f"{self._url} answers with {status}"

    def _status(self) -> int:
        """Asks the server itself, so neither a proxy nor a redirect is followed."""
        url = urllib.parse.urlsplit(self._url)
        connection = http.client.HTTPConnection(url.netloc, timeout=self._seconds)
        if url.scheme == "https":
            # A development server signs its own certificate, and nothing is entrusted to it here.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            connection = http.client.HTTPSConnection(
                url.netloc, timeout=self._seconds, context=context
            )
        target = urllib.parse.urlunsplit(("", "", url.path or "/", url.query, ""))
        with contextlib.closing(connection):
            connection.request("GET", urllib.parse.quote(target, safe=string.punctuation))
            return connection.getresponse().status


class _GrowingLog:
    def __init__(self, path: str) -> None:
        self._path, self._offset = path, 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._end = ""

    async def shows(self, text: str) -> bool:
        with contextlib.suppress(FileNotFoundError):  # A log is made at its first byte.
            async with await anyio.open_file(self._path, "rb") as file:
                await file.seek(self._offset)
                while chunk := await file.read(_LOG_CHUNK):
                    self._offset += len(chunk)
                    written = self._end + self._decoder.decode(chunk)
                    if text in without_sequences(written):
                        return True
                    self._end = written[-len(text) - _LOG_OVERLAP :]
        return False


class LogSign:
    def __init__(self, text: str, log_stem: str) -> None:
        self._text = text
        self._logs = [_GrowingLog(log_stem + suffix) for suffix in SUFFIXES.values()]

    async def missing(self) -> str | None:
        for log in self._logs:
            if await log.shows(self._text):
                return None
        return f"its output lacks {quoted(self._text)}; a program may hold output back in a buffer"
