"""The text of a document: decoding it, and finding a key's line in it."""

import codecs
import re
from collections.abc import Iterable
from typing import Any

from swaw_async.protocol.errors import refuse

INVALID = "invalid-document"


def decode_text(raw: bytes, code: str = INVALID) -> str:
    """UTF-8 without its BOM. Anything else is refused by name."""
    is_utf32 = raw.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE))
    alternates_nul = len(raw) >= 8 and b"\0\0\0\0" in (raw[0:8:2], raw[1:8:2]) and any(raw[:8])
    if is_utf32 or alternates_nul or raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        wide = "UTF-32" if is_utf32 else "UTF-16"
        raise refuse(code, f"the file is saved as {wide}; save it as UTF-8", line=1)
    try:
        return raw.decode().lstrip("\ufeff")
    except UnicodeDecodeError as error:
        cause = f"byte 0x{raw[error.start]:02x} is not UTF-8, so the file is in another encoding"
        message = f"{cause} (such as Windows-1252 or GBK); save it as UTF-8"
        raise refuse(code, message, line=raw.count(b"\n", 0, error.start) + 1) from None


def line_of_key(text: str, keys: Iterable[str]) -> int | None:
    """The line of the innermost key that can be found. TOML parsers keep no positions."""
    position = None
    for key in keys:
        pattern = rf"""(?m)(?:^|[{{,.\[])[ \t]*["']?({re.escape(key)})["']?[ \t]*[=:.\]]"""
        for found in re.compile(pattern).finditer(text, position or 0):
            start = found.start(1)
            if not text[text.rfind("\n", 0, start) + 1 : start].lstrip().startswith("#"):
                position = start
                break
    return None if position is None else text.count("\n", 0, position) + 1


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. By itself, `json` would keep the last of two values."""
    table = dict(pairs)
    if len(table) != len(pairs):
        raise ValueError("a key stands twice in one object")
    return table
