"""The half of the codec that only a host needs. Like the other half, it does no I/O."""

import os
from codecs import utf_16_le_decode

from swaw_async.client.offer import REVISION, Offer
from swaw_async.client.wire import (
    HEADER_SIZE,
    WireError,
    check_count,
    check_start,
    check_units,
    read_header,
    read_u32,
)

_FIXED_FIELDS = 7


class Decoder:
    """Cuts frames out of bytes, however they were split. A bad header fails before its payload."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def feed(self, data: bytes) -> None:
        self._bytes += data

    def take(self) -> tuple[int, bytes] | None:
        """The next frame's kind and payload, or None until more is fed."""
        start = bytes(self._bytes[:HEADER_SIZE])
        if len(start) < HEADER_SIZE:
            check_start(start)
            return None
        kind, length = read_header(start)
        end = HEADER_SIZE + length
        if len(self._bytes) < end:
            return None
        payload = bytes(self._bytes[HEADER_SIZE:end])
        del self._bytes[:end]
        return kind, payload

    def end(self) -> None:
        """Says that nothing more will be fed."""
        if self._bytes:
            raise WireError("the connection ended inside a frame")


def decode_request(payload: bytes) -> tuple[str, str, list[str]]:
    """The UserId, the UserHome and the words."""
    at = 0

    def take(size: int) -> bytes:
        nonlocal at
        at += size
        if at > len(payload):
            raise WireError("the request is cut short")
        return payload[at - size : at]

    def string() -> str:
        check_units(units := read_u32(take(4)))
        return utf_16_le_decode(take(2 * units), "surrogatepass", True)[0]

    user, user_home = string(), string()
    check_count(count := read_u32(take(4)))
    words = [string() for _ in range(count)]
    if at != len(payload):
        raise WireError("the request has trailing bytes")
    return user, user_home, words


def decode_offer(raw: bytes) -> Offer | None:
    """None if a client of another revision wrote it."""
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
        raise WireError("the offer is malformed") from None
    screen, words = (bool(stdout), bool(stderr), columns, rows), fields[_FIXED_FIELDS:cut]
    return Offer(installation, sandbox, directory, int(umask), screen, words, environment)
