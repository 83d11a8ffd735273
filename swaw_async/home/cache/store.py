"""The content cache on disk. An entry appears by one rename, and is verified at every use."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.protocol.wording import first_few
from swaw_async.system import files, trees
from swaw_async.system.clock import now_ms

ENTRY_SCHEMA = "swaw.async.cache-entry/v1"
DEFAULT_SIZE = 10 * 1024**3
_ENTRY_FILE = "entry.json"
_ABANDONED_MS = 24 * 3_600_000
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, RecursionError)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class DamagedEntry(Exception):
    """An entry failed its verification, and was removed."""


class CacheStore:
    def __init__(self, layout: Layout) -> None:
        self._entries = layout.path("cache", "entries")
        self._latest = layout.path("cache", "latest")

    def log_stem(self, key: str) -> str:
        return os.path.join(self._entries, key, "content", "log")

    def output_path(self, key: str, name: str) -> str:
        return os.path.join(self._entries, key, "content", f"output-{name}")

    def lookup(self, key: str, hasher: trees.Hasher) -> dict[str, Any] | None:
        """The recorded outputs of a sound entry. A damaged one is removed and reported."""
        directory = os.path.join(self._entries, key)
        if not os.path.lexists(directory):
            return None
        with contextlib.suppress(*_UNREADABLE):
            with open(os.path.join(directory, _ENTRY_FILE), "rb") as file:
                entry = json.load(file)
            content = hasher.artifact(os.path.join(directory, "content"))
            if entry == _entry(key, entry["outputs"], content):
                os.utime(directory)
                return dict(entry["outputs"])
        self.discard(key)
        raise DamagedEntry

    def discard(self, key: str) -> None:
        directory = os.path.join(self._entries, key)
        hidden = files.scratch_name(directory)
        with contextlib.suppress(OSError):
            os.rename(directory, hidden)
            files.remove_tree(hidden)

    def store(
        self,
        key: str,
        outputs: Mapping[str, Any],
        paths: Mapping[str, tuple[str, Collection[str]]],
        logs: str,
        check: Callable[[], None],
    ) -> None:
        """Adds an entry. `paths` gives each output's place and the names to leave out of it."""
        with files.staging(self._entries) as staged:
            content = os.path.join(staged, "content")
            os.mkdir(content)
            for name, (path, without) in paths.items():
                trees.copy(path, os.path.join(content, f"output-{name}"), without, check)
            for suffix in (".stdout", ".stderr"):
                if os.path.exists(logs + suffix):
                    trees.copy(logs + suffix, os.path.join(content, "log" + suffix))
            entry = _entry(key, outputs, trees.Hasher(check).artifact(content))
            files.write_new(os.path.join(staged, _ENTRY_FILE), json.dumps(entry).encode())
            try:
                os.rename(staged, os.path.join(self._entries, key))
            except OSError:
                # If the entry is there, another Run has stored it first.
                if not os.path.isdir(os.path.join(self._entries, key)):
                    raise

    def _latest_file(self, node_id: str) -> str:
        return os.path.join(self._latest, digest_of(node_id)[:32] + ".json")

    def remember(self, node_id: str, ingredients: Mapping[str, str]) -> None:
        """Keeps what the node's key was last made of, to explain its next miss."""
        os.makedirs(self._latest, exist_ok=True)
        raw = json.dumps({"schema": ENTRY_SCHEMA, "ingredients": ingredients}).encode()
        files.write_atomically(self._latest_file(node_id), raw, sync=False)

    def explain_miss(self, node_id: str, ingredients: Mapping[str, str]) -> str:
        try:
            with open(self._latest_file(node_id), "rb") as file:
                before = dict(json.load(file)["ingredients"])
        except _UNREADABLE:
            return "no earlier result"
        changes = [f"{name} is gone" for name in before if name not in ingredients]
        for name, digest in ingredients.items():
            if before.get(name) != digest:
                changes.append(f"{name} changed" if name in before else f"{name} is new")
        return ", ".join(first_few(changes, 3)) if changes else "the entry was removed"

    def prune(self, unused_since_ms: float, size: int) -> int:
        """Removes entries not used since then, and the least recently used beyond `size` bytes."""
        found = []
        for name in files.names_in(self._entries):
            with contextlib.suppress(OSError):
                found.append((os.lstat(os.path.join(self._entries, name)).st_mtime * 1000, name))
        removed = 0
        for used_ms, name in sorted(found, reverse=True):
            if name.startswith("."):
                if used_ms < now_ms() - _ABANDONED_MS:
                    self.discard(name)
                continue
            with contextlib.suppress(OSError):
                entry = files.walk(os.path.join(self._entries, name))
                size -= sum(status.st_size for _, status in entry)
            if used_ms < unused_since_ms or size < 0:
                self.discard(name)
                removed += 1
        for name in files.names_in(self._latest):
            with contextlib.suppress(OSError):
                path = os.path.join(self._latest, name)
                if os.lstat(path).st_mtime * 1000 < unused_since_ms:
                    os.unlink(path)
        return removed


def _entry(key: str, outputs: Mapping[str, Any], content: trees.Identity) -> dict[str, Any]:
    entry = {"schema": ENTRY_SCHEMA, "key": key, "outputs": outputs, "content": content.sha256}
    return {**entry, "sha256": digest_of(entry)}
