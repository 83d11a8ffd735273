"""One stored result: what its outputs and logs hold, and where it is valid."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from swaw_async.protocol.events import Limits
from swaw_async.system.listings import Item, Listing

ENTRY_SCHEMA = "swaw.async.cache-entry/v2"


class DamagedEntry(Exception):
    """An entry, or a file that it lists, failed its verification."""


class Entry(NamedTuple):
    """`outputs` are by name, and `logs` by suffix. The content of their files is kept apart."""

    key: str
    outputs: Mapping[str, Listing]
    logs: Mapping[str, Item]
    limits: Limits
    # The variables whose values the logs may hold. An older entry does not say.
    logged_variables: Sequence[str] | None = None

    def files(self) -> Iterator[Item]:
        for listing in (*self.outputs.values(), self.logs):
            yield from (item for item in listing.values() if item.kind == "file")

    def to_bytes(self) -> bytes:
        """A line with a checksum, and the JSON that it covers."""
        document = {"schema": ENTRY_SCHEMA, **self._asdict(), "limits": self.limits.to_json()}
        body = json.dumps(document).encode()
        return hashlib.sha256(body).hexdigest().encode() + b"\n" + body


def verified_body(raw: bytes) -> bytes:
    checksum, _, body = raw.partition(b"\n")
    if hashlib.sha256(body).hexdigest().encode() != checksum:
        raise DamagedEntry
    return body


def parse_entry(raw: bytes, key: str) -> Entry:
    try:
        document = json.loads(verified_body(raw))
        if (document["schema"], document["key"]) != (ENTRY_SCHEMA, key):
            raise DamagedEntry
        outputs = {name: _listing(items) for name, items in document["outputs"].items()}
        logs, limits = _listing(document["logs"]), Limits.from_json(document["limits"])
        logged = document.get("logged_variables")
        return Entry(key, outputs, logs, limits, None if logged is None else list(map(str, logged)))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise DamagedEntry from None


def _listing(items: Mapping[str, list[object]]) -> Listing:
    return {path: Item._make(fields) for path, fields in items.items()}
