"""Wire protocol 3 as bytes in and bytes out, with no I/O. docs/host.md has the table."""

from codecs import utf_16_le_decode, utf_16_le_encode

REQUEST, STDOUT, STDERR, RESULT, ERROR, RUN_ID, TEXT = range(1, 8)
# Our own kinds. A client that sends none of them gets none of them.
OFFER_PART, OFFER, READY, AGAIN, DECLINED, INTERRUPT, CONTROL, STATUS = range(256, 264)

HEADER_SIZE = 12
MOST_PAYLOAD = 256 * 1024
MOST_WORDS = 64
MOST_UNITS = 32_768
_MAGIC = b"SWAH"
_START = _MAGIC + b"\3\0"


class WireError(Exception):
    """The bytes break the protocol."""


def u32(number: int) -> bytes:
    return number.to_bytes(4, "little")


def read_u32(payload: bytes) -> int:
    if len(payload) != 4:
        raise WireError(f"a number takes 4 bytes, not {len(payload)}")
    return int.from_bytes(payload, "little")


def header(kind: int, length: int) -> bytes:
    if length > MOST_PAYLOAD:
        raise WireError(f"a payload of {length} bytes is over the limit of 256 KiB")
    return _START + kind.to_bytes(2, "little") + u32(length)


def frame(kind: int, payload: bytes = b"") -> bytes:
    return header(kind, len(payload)) + payload


def _check_start(raw: bytes) -> None:
    if not _MAGIC.startswith(raw[:4]):
        raise WireError("a frame must begin with SWAH")
    if not _START.startswith(raw[:6]):
        raise WireError("only protocol version 3 is spoken here")


def read_header(raw: bytes) -> tuple[int, int]:
    """The kind and the payload's length."""
    _check_start(raw)
    length = read_u32(raw[8:HEADER_SIZE])
    if length > MOST_PAYLOAD:
        raise WireError(f"a payload of {length} bytes is over the limit of 256 KiB")
    return int.from_bytes(raw[6:8], "little"), length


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
            _check_start(start)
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


def _check_units(units: int) -> None:
    if units > MOST_UNITS:
        raise WireError(f"a string of {units} UTF-16 units is over the limit of {MOST_UNITS}")


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_WORDS:
        raise WireError(f"a request holds 1 to {MOST_WORDS} words, not {count}")


def _string(text: str) -> bytes:
    units = utf_16_le_encode(text, "surrogatepass")[0]
    _check_units(len(units) // 2)
    return u32(len(units) // 2) + units


def encode_request(user: str, user_home: str, words: list[str]) -> bytes:
    """The payload of kind 1."""
    _check_count(len(words))
    return b"".join([_string(user), _string(user_home), u32(len(words)), *map(_string, words)])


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
        _check_units(units := read_u32(take(4)))
        return utf_16_le_decode(take(2 * units), "surrogatepass", True)[0]

    user, user_home = string(), string()
    _check_count(count := read_u32(take(4)))
    words = [string() for _ in range(count)]
    if at != len(payload):
        raise WireError("the request has trailing bytes")
    return user, user_home, words
