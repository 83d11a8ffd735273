"""Wire protocol 3 as bytes in and bytes out, with no I/O. docs/host.md has the table."""

from codecs import utf_16_le_encode

REQUEST, STDOUT, STDERR, RESULT, ERROR, RUN_ID, TEXT = range(1, 8)
# Our own kinds. A client that sends none of them gets none of them.
OFFER_PART, OFFER, READY, AGAIN, DECLINED, INTERRUPT, CONTROL, STATUS = range(256, 264)
CAN_LEND, BORROW, PAUSED, CONTINUED, RESIZED, UNREAD_KEYS, TOOK_CTRL_C = range(264, 271)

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


def check_start(raw: bytes) -> None:
    if not _MAGIC.startswith(raw[:4]):
        raise WireError("a frame must begin with SWAH")
    if not _START.startswith(raw[:6]):
        raise WireError("only protocol version 3 is spoken here")


def read_header(raw: bytes) -> tuple[int, int]:
    """The kind and the payload's length."""
    check_start(raw)
    length = read_u32(raw[8:HEADER_SIZE])
    if length > MOST_PAYLOAD:
        raise WireError(f"a payload of {length} bytes is over the limit of 256 KiB")
    return int.from_bytes(raw[6:8], "little"), length


def check_units(units: int) -> None:
    if units > MOST_UNITS:
        raise WireError(f"a string of {units} UTF-16 units is over the limit of {MOST_UNITS}")


def check_count(count: int) -> None:
    if not 1 <= count <= MOST_WORDS:
        raise WireError(f"a request holds 1 to {MOST_WORDS} words, not {count}")


def _string(text: str) -> bytes:
    units = utf_16_le_encode(text, "surrogatepass")[0]
    check_units(len(units) // 2)
    return u32(len(units) // 2) + units


def encode_request(user: str, user_home: str, words: list[str]) -> bytes:
    """The payload of kind 1."""
    check_count(len(words))
    return b"".join([_string(user), _string(user_home), u32(len(words)), *map(_string, words)])
