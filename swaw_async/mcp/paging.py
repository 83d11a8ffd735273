"""Keeps every result within a stated size."""

import codecs
import json
import os
from collections.abc import Iterable
from typing import Any

Document = dict[str, Any]

RESULT_BYTES = 32 * 1024
HEAD_BYTES = 17 * 1024
_ITEM_BYTES = 6 * 1024
# This is left for the keys that are added to a page after it was filled.
_SPARE_BYTES = 256
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def encode(value: object) -> str:
    """Compact JSON. A lone surrogate, as from a file's name, has no UTF-8 and is replaced."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace").decode()


def size_of(value: object) -> int:
    return len(encode(value).encode())


def _shortened(value: Any, most: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= most * 16 else value[: most * 16] + "…"
    if isinstance(value, list | tuple):
        return [_shortened(one, most) for one in value[:most]]
    if isinstance(value, dict):
        kept = list(value.items())[: max(most, 16)]
        return {_shortened(key, 16): _shortened(one, most) for key, one in kept}
    return value


def clipped(document: Document, room: int = RESULT_BYTES) -> Document:
    """The document, or if it is too large, one with its long texts and lists cut short.

    A `result` has a limit of its own, and is never cut, as it would then be another value.
    """
    most = 512
    shown = document
    while size_of(shown) > room and most:
        shown = {key: _shortened(one, most) for key, one in document.items()} | {"clipped": True}
        shown |= {key: document[key] for key in document if key == "result"}
        most //= 2
    return shown


def paged(head: Document, key: str, items: Iterable[Document], offset: int, total: int) -> Document:
    """`head` with as many items as fit. `items` begin at `offset`, and may end before `total`."""
    page: list[Document] = []
    head = clipped(head, HEAD_BYTES)
    room = RESULT_BYTES - _SPARE_BYTES - size_of(head)
    for item in items:
        item = clipped(item, _ITEM_BYTES + (size_of(item["result"]) if "result" in item else 0))
        room -= size_of(item) + 1
        if room < 0:
            break
        page.append(item)
    following = offset + len(page)
    return {**head, key: page, "nextOffset": following if following < total else None}


def text_page(text: str, offset: int, room: int) -> tuple[str, int | None]:
    """A stretch of text whose JSON fits the room, and the offset of the rest."""
    page = text[offset : offset + room]
    while size_of(page) > room:
        page = page[: len(page) * 3 // 4]
    return page, offset + len(page) if offset + len(page) < len(text) else None


def log_page(path: str, offset: int | None, limit: int, room: int) -> Document:
    """Bytes of a log as text, cut between characters. Without an offset, its end."""
    try:
        with open(path, "rb") as file:
            length = os.fstat(file.fileno()).st_size
            start = max(0, length - limit) if offset is None else min(offset, length)
            file.seek(start)
            raw = file.read(min(limit, length - start))
    except FileNotFoundError:
        raw, start, length = b"", 0, 0
    while size_of(raw.decode(errors="replace")) > room:
        cut = len(raw) // 4 + 1
        if offset is None:
            raw = raw[cut:]
            start += cut
        else:
            raw = raw[:-cut]
    if offset is None and start:
        partial = len(raw[:3]) - len(raw[:3].lstrip(_CONTINUATION_BYTES))
        raw = raw[partial:]
        start += partial
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(raw, final=start + len(raw) == length)
    end = start + len(raw) - len(decoder.getstate()[0])
    following = end if end < length else None
    return {"text": text, "offset": start, "length": length, "nextOffset": following}
