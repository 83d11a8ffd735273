"""A node's settings as text, the way their author would write them."""

import contextlib
import functools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from swaw_async.protocol.durations import parse_duration
from swaw_async.protocol.errors import printable

_DURATION_KEYS = ("timeout", "retry-delay")
_WRITTEN_DURATION = re.compile(
    rb"""^[^#\n]*?(timeout|retry-delay)["']?\s*=\s*["']?([0-9][0-9a-z. ]*)""", re.MULTILINE
)
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


@functools.lru_cache(maxsize=1024)
def _spellings(flow_text: bytes) -> dict[tuple[str, float], str]:
    """How a file spells its durations, by their key and their seconds."""
    found = {}
    for key, written in _WRITTEN_DURATION.findall(flow_text):
        with contextlib.suppress(ValueError):
            found[key.decode(), parse_duration(written.decode())] = written.decode().strip()
    return found


def _duration(key: str, seconds: float, flow_texts: Sequence[bytes]) -> str:
    for text in flow_texts:
        if written := _spellings(text).get((key, seconds)):
            return written
    parts = ""
    for unit, length in _UNITS:
        count, seconds = divmod(seconds, length)
        parts += f"{count:.0f}{unit}" if count else ""
    return f"{parts}{seconds:g}s" if seconds or not parts else parts


def _output(declared: Mapping[str, Any]) -> object:
    """Where a collected output lies in the Run is swaw's choice, and was never written."""
    written = dict(declared)
    if "collect" in written:
        del written["path"]
    return written["path"] if list(written) == ["path"] else written


def _text(value: Any, *, is_nested: bool = True) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{key} = {_text(one)}" for key, one in value.items() if one not in ([], {})]
        return f"{{ {', '.join(pairs)} }}" if is_nested else "\n".join(pairs)
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, str) and not is_nested:
        return value
    is_whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if is_whole else value, ensure_ascii=False)


def settings_text(settings: Mapping[str, Any], flow_texts: Sequence[bytes] = ()) -> dict[str, str]:
    """`settings` are as in `plan.json`. A duration is spelt as in the first file that has it."""
    shown = {}
    for key, value in settings.items():
        if key in _DURATION_KEYS:
            value = _duration(key, value, flow_texts)
        elif key == "ready":
            value = {**value, "timeout": _duration("timeout", value["timeout"], flow_texts)}
        elif key == "outputs":
            value = {name: _output(one) for name, one in value.items()}
        elif key == "cache" and not any(value.values()):
            value = True
        shown[key] = printable(_text(value, is_nested=False))
    shown.pop("params", None)
    return shown
