"""`swaw-module.toml`: how a source in `author/` is published, and what it is a copy of.

Every call of such a module reads it, so it is checked without pydantic.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from swaw_async.protocol.errors import Refusal, did_you_mean, quoted, refuse
from swaw_async.protocol.text import INVALID, decode_text, line_of_key
from swaw_async.protocol.toml_text import load_toml

SETTINGS_FILE = "swaw-module.toml"
SETTINGS_SCHEMA = "swaw.async.module-source/v1"
SETTINGS_LIMIT = 1024 * 1024
_KEYS: dict[str, type] = {
    "schema": str,
    "entry": str,
    "entries": list,
    "with": list,
    "original": str,
    "copy": str,
    "digest": str,
    "imported-at": str,
    "written": dict,
}
_FORMS: dict[type, str] = {
    str: "text in quotes",
    list: 'a list, such as ["a", "b"]',
    dict: "a table of texts",
}


class SourceSettings(NamedTuple):
    entry: str | None = None
    # A skill's first argument names one of these. With an empty list, nothing is published.
    entries: tuple[str, ...] | None = None
    packages: tuple[str, ...] = ()
    # What was copied, as a path from the project; the copy's name; and the digest of both then.
    original: str | None = None
    copy: str | None = None
    digest: str | None = None
    # For an Agent Skill: its node, and the digest of each file that was written beneath that.
    imported_at: str | None = None
    written: Mapping[str, str] | None = None

    def to_table(self) -> dict[str, Any]:
        table = {
            "schema": SETTINGS_SCHEMA,
            "entry": self.entry,
            "entries": None if self.entries is None else list(self.entries),
            "with": list(self.packages) or None,
            "original": self.original,
            "copy": self.copy,
            "digest": self.digest,
            "imported-at": self.imported_at,
            "written": self.written,
        }
        return {key: value for key, value in table.items() if value is not None}


def parse_settings(raw: bytes) -> SourceSettings:
    text = decode_text(raw)
    table = load_toml(text)

    def fault(key: str, message: str) -> Refusal:
        return refuse(INVALID, message, line=line_of_key(text, [key]))

    for key, value in table.items():
        if key not in _KEYS:
            step = did_you_mean(key, _KEYS, "remove it; the main keys are entry and with")
            raise fault(key, f"unknown key {quoted(key)}; {step}")
        if not (isinstance(value, _KEYS[key]) and _holds_only_text(value)):
            raise fault(key, f"{key} has the wrong type; write {_FORMS[_KEYS[key]]}")
    if table.get("schema") != SETTINGS_SCHEMA:
        raise fault("schema", f'the file must begin with schema = "{SETTINGS_SCHEMA}"')
    if "entry" in table and "entries" in table:
        raise fault("entries", "there are both entry and entries; keep one of the two")
    if "copy" in table and not re.fullmatch(r"[^./\\][^/\\]*", table["copy"]):
        raise fault("copy", "copy is not valid; write the name of a file or directory beside this")
    return SourceSettings(
        table.get("entry"),
        tuple(table["entries"]) if "entries" in table else None,
        tuple(table.get("with", ())),
        table.get("original"),
        table.get("copy"),
        table.get("digest"),
        table.get("imported-at"),
        table.get("written"),
    )


def _holds_only_text(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return all(isinstance(one, str) and "\0" not in one for one in items)
