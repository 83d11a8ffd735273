"""A call's output as frames on its connection."""

import asyncio
import collections
import re
from collections.abc import Iterator

from swaw_async.client import wire
from swaw_async.protocol.records import STDERR, STDOUT

_JOINED_UP_TO = 16 * 1024
_RUN_LINE = re.compile(rb"\[RUN\] ([0-9a-f]{32})\n")


def _pieces(data: bytes, *, is_text: bool) -> Iterator[memoryview]:
    """Cuts the data into payloads, without copying. Text is cut only between characters."""
    rest = memoryview(data)
    while rest:
        cut = wire.MOST_PAYLOAD
        while is_text and cut < len(rest) and rest[cut] & 0xC0 == 0x80:
            cut -= 1
        yield rest[:cut]
        rest = rest[cut:]


def _error_payload(lines: bytes) -> bytes:
    text = lines[: wire.MOST_PAYLOAD // 2 - 2].decode(errors="ignore").removesuffix("\n")
    return (text + "\n").replace("\n", "\r\n").encode()


class FrameOutlet:
    """Sends output as frames, one at a time, since the transport copies what it cannot send yet."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._transport = writer.transport
        self._transport.set_write_buffer_limits(0)
        self._waiting: collections.deque[bytes | memoryview] = collections.deque()
        self._pump: asyncio.Task[None] | None = None
        self._has_ended = False

    def write(self, stream: int, data: bytes, *, is_text: bool) -> None:
        stdout_kind = wire.TEXT if is_text else wire.STDOUT
        kind = stdout_kind if stream == STDOUT else wire.STDERR
        for piece in _pieces(data, is_text=kind == wire.TEXT):
            self.send(kind, piece)

    def send(self, kind: int, payload: bytes | memoryview = b"") -> None:
        if self._has_ended:
            return
        header = wire.header(kind, len(payload))
        if len(payload) > _JOINED_UP_TO:
            self._waiting += (header, payload)
        else:
            self._waiting.append(header + payload)
        if self._pump is None and not self._flush():
            self._pump = asyncio.create_task(self._flush_when_writable())

    def end(self, code: int) -> None:
        """Sends the result. Whatever is written afterwards is dropped."""
        self.send(wire.RESULT, wire.u32(code & 0xFFFF_FFFF))
        self._has_ended = True

    def fail(self, message: str) -> None:
        self.send(wire.ERROR, _error_payload(f"[ERROR] {message}".encode(errors="replace")))
        self.end(1)

    def _flush(self) -> bool:
        """Sends what it can without waiting, and says whether there is no more to do."""
        while not self._transport.is_closing():
            if self._transport.get_write_buffer_size():
                return False
            if not self._waiting:
                return True
            self._transport.write(self._waiting.popleft())
        self._waiting.clear()
        return True

    async def _flush_when_writable(self) -> None:
        try:
            while not self._flush():
                await self._writer.drain()
        except OSError:
            self._transport.abort()
            self._waiting.clear()
        finally:
            self._pump = None

    async def drain(self) -> None:
        if not self._has_ended:
            await self.flushed()

    async def flushed(self) -> None:
        if self._pump is not None:
            await asyncio.shield(self._pump)


class PlainOutlet(FrameOutlet):
    """Output for a client that sent only kind 1, which gets the RunId and errors as own kinds."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        super().__init__(writer)
        self._errors = bytearray()

    def write(self, stream: int, data: bytes, *, is_text: bool) -> None:
        is_our_message = is_text and stream != STDOUT
        if is_our_message and data.startswith(b"[ERROR] "):
            self._errors += data  # Kind 5 may be followed only by result 1, so it must wait.
        elif is_our_message and (found := _RUN_LINE.fullmatch(data)):
            self.send(wire.RUN_ID, found[1])
        else:
            if stream != STDOUT:
                self._send_errors_as_output()
            super().write(stream, data, is_text=is_text)

    def _send_errors_as_output(self) -> None:
        super().write(STDERR, bytes(self._errors), is_text=False)
        self._errors.clear()

    def end(self, code: int) -> None:
        if self._errors and code == 1:
            self.send(wire.ERROR, _error_payload(bytes(self._errors)))
        else:
            self._send_errors_as_output()
        super().end(code)
