"""Help files: their names, their summary and the line that shows it."""

import codecs
import re
import unicodedata

from swaw_async.protocol.errors import refuse
from swaw_async.protocol.text import decode_text

HELP_LIMIT = 16 * 1024
HELP_FILES = ("help.md", "help.en.md", "help.zh.md", "help.zh-CN.md")
# It goes on where a `help.md` that is too long ends. `/.help` never reads it.
HELP_REST_FILE = "help.rest.md"
HELP_REST_LIMIT = 1024 * 1024
_LONGEST_SUMMARY = 512
_INVALID = "invalid-help"


def parse_help(raw: bytes) -> str:
    """The text of a valid help file."""
    if raw.startswith(codecs.BOM_UTF8):
        raise refuse(_INVALID, "the file begins with a BOM; save it as UTF-8 without BOM", line=1)
    text = decode_text(raw, _INVALID)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise refuse(_INVALID, "the file holds a NUL; remove it", line=line)
    summary = summary_of(text)
    if not summary:
        raise refuse(_INVALID, "the file is blank; write a one-line summary or delete it")
    fault = None
    if len(summary.encode()) > _LONGEST_SUMMARY:
        fault = "is longer than 512 bytes; move the details to later lines"
    elif any(unicodedata.category(character) == "Cc" for character in summary):
        fault = "holds a control character, such as a tab; remove it"
    elif summary.startswith("[run]"):
        fault = "starts with [run], which marks callable nodes; reword it"
    if fault:
        line = text.count("\n", 0, text.index(summary)) + 1
        raise refuse(_INVALID, f"the summary {fault}", line=line)
    return text


def parse_help_rest(raw: bytes) -> str:
    return decode_text(raw, _INVALID)


def help_files(text: str) -> dict[str, bytes]:
    """Valid files for a text of any length. A first line that is no summary gets one before it."""
    text = text.replace("\0", "").replace("\ufeff", "").strip() + "\n"
    first = summary_of(text)
    if (summary := _as_summary(first)) != first:
        text = f"{summary}\n\n{text}"
    raw = text.encode(errors="replace")
    head = _beginning(raw, HELP_LIMIT, b"\n")
    if len(raw) - len(head) > HELP_REST_LIMIT:
        raise refuse("too-large", "the help text has over 1 MiB; shorten it")
    parse_help(head)
    return {"help.md": head} | ({HELP_REST_FILE: raw[len(head) :]} if head != raw else {})


def _as_summary(line: str) -> str:
    plain = "".join(" " if unicodedata.category(one) == "Cc" else one for one in line)
    raw = re.sub(r"^(\[run\]\s*)+", "", plain).strip().encode(errors="replace")
    if len(raw) <= _LONGEST_SUMMARY:
        return raw.decode()
    sentences = _beginning(raw, _LONGEST_SUMMARY, b". ")
    if sentences.endswith(b". "):
        return sentences.decode().rstrip()
    return _beginning(raw, _LONGEST_SUMMARY - len("…".encode()), b" ").decode().rstrip() + "…"


def _beginning(raw: bytes, limit: int, separator: bytes) -> bytes:
    """At most so much of a text: up to a separator if there is one, else to a whole character."""
    if len(raw) <= limit:
        return raw
    before, found, _ = raw[:limit].rpartition(separator)
    return before + found if before else raw[:limit].decode(errors="ignore").encode()


def summary_of(text: str) -> str:
    return text.lstrip().partition("\n")[0].strip()


def help_line(node_id: str, is_callable: bool, summary: str | None) -> str:
    note = (" [run]" if is_callable else "") + (f" {summary}" if summary else "")
    return f"{node_id}{' ' * (16 - len(node_id) % 16)}#{note}" if note else node_id
