"""Help files: their names, their summary and the line that shows it."""

import codecs
import unicodedata

from swaw_async.protocol.errors import refuse
from swaw_async.protocol.text import decode_text

HELP_LIMIT = 16 * 1024
HELP_FILES = ("help.md", "help.en.md", "help.zh.md", "help.zh-CN.md")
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
    if len(summary.encode()) > 512:
        fault = "is longer than 512 bytes; move the details to later lines"
    elif any(unicodedata.category(character) == "Cc" for character in summary):
        fault = "holds a control character, such as a tab; remove it"
    elif summary.startswith("[run]"):
        fault = "starts with [run], which marks callable nodes; reword it"
    if fault:
        line = text.count("\n", 0, text.index(summary)) + 1
        raise refuse(_INVALID, f"the summary {fault}", line=line)
    return text


def summary_of(text: str) -> str:
    return text.lstrip().partition("\n")[0].strip()


def help_line(node_id: str, is_callable: bool, summary: str | None) -> str:
    note = (" [run]" if is_callable else "") + (f" {summary}" if summary else "")
    return f"{node_id}{' ' * (16 - len(node_id) % 16)}#{note}" if note else node_id
