"""Durations as people write and read them."""

import re

MAX_SECONDS = 366 * 86400
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_PART = re.compile(rf"({_NUMBER}) ?(ms|s|m|h|d|w) ?")
DURATION_PATTERN = rf"^\s*(?:{_NUMBER}|(?:{_PART.pattern})+)\s*$"


def parse_duration(value: object, *, longest: float = MAX_SECONDS) -> float:
    """Seconds from `"1.5s"`, `"2h30m"` or a number. Raises ValueError with the next step."""
    text = value.strip() if isinstance(value, str) and len(value) < 100 else ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif re.fullmatch(_NUMBER, text):
        seconds = float(text)
    elif text and not _PART.sub("", text):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    else:
        raise ValueError('is not a duration; write "90s", "10m", "2h30m" or a number of seconds')
    if not 0 <= seconds <= longest:
        raise ValueError(f"is out of range; write a duration from 0 to {longest / 86400:.0f}d")
    return float(seconds)


def format_duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
