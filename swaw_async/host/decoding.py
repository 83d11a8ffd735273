"""The half of the codec that only a host needs. Like the other half, it does no I/O."""

import io
import os
from codecs import utf_16_le_decode

from swaw_async.client import wire
from swaw_async.client.offer import REVISION, Offer

_FIXED_FIELDS = 7


class Decoder:
    """Cuts frames out of bytes, however they were split. A bad header fails before its payload."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def feed(self, data: bytes) -> None:
        self._bytes += data

    def take(self) -> tuple[int, bytes] | None:
        """The next frame's kind and payload, or None until more is fed."""
        start = bytes(self._bytes[: wire.HEADER_SIZE])
        if len(start) < wire.HEADER_SIZE:
            wire.check_start(start)
            return None
        kind, length = wire.read_header(start)
        end = wire.HEADER_SIZE + length
        if len(self._bytes) < end:
            return None
        payload = bytes(self._bytes[wire.HEADER_SIZE : end])
        del self._bytes[:end]
        return kind, payload

    def end(self) -> None:
        """Says that nothing more will be fed."""
        if self._bytes:
            raise wire.WireError("the connection ended inside a frame")


def decode_request(payload: bytes) -> tuple[str, str, list[str]]:
    """The UserId, the UserHome and the words."""
    stream = io.BytesIO(payload)

    def take(size: int) -> bytes:
        if len(raw := stream.read(size)) < size:
            raise wire.WireError("the request is cut short")
        return raw

    def string() -> str:
        wire.check_units(units := wire.read_u32(take(4)))
        return utf_16_le_decode(take(2 * units), "surrogatepass", True)[0]

    user, user_home = string(), string()
    wire.check_count(count := wire.read_u32(take(4)))
    words = [string() for _ in range(count)]
    if stream.read(1):
        raise wire.WireError("the request has trailing bytes")
    return user, user_home, words


def decode_offer(raw: bytes) -> Offer | None:
    """The offer, or None if a client of another revision wrote it."""
    if not raw.startswith(REVISION.encode() + b"\0"):
        return None
    try:
        fields = os.fsdecode(raw).split("\0")
        _, installation, sandbox, directory, umask, terminal, count = fields[:_FIXED_FIELDS]
        stdout, stderr, columns, rows = map(int, terminal.split())
        cut = _FIXED_FIELDS + int(count)
        if not (_FIXED_FIELDS <= cut <= len(fields) and 0 <= int(umask) <= 0o777):
            raise ValueError
        environment = dict(zip(fields[cut::2], fields[cut + 1 :: 2], strict=True))
    except ValueError:
        raise wire.WireError("the offer is malformed") from None
    screen = (bool(stdout), bool(stderr), columns, rows)
    words = fields[_FIXED_FIELDS:cut]
    return Offer(installation, sandbox, directory, int(umask), screen, words, environment)
