"""The process that moves entries between a DataHome's cache and a shared one.

It has the caller's environment, where the credentials are, and can be killed when a server
hangs. Requests come on stdin and answers go to stdout, as JSON lines. It ends with its stdin.
"""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from swaw_async.home.cache.entry import DamagedEntry
from swaw_async.home.cache.shared.archive import OnProgress, pack, unpack
from swaw_async.home.cache.shared.locations import open_location
from swaw_async.home.cache.store import CacheStore, DisprovedEntry
from swaw_async.home.layout import Layout
from swaw_async.home.spaces.mounts.urls import without_secrets
from swaw_async.system.files import remove_tree

_REPORT_SECONDS = 0.1
_answering = threading.Lock()


def _answer(number: int, **fields: object) -> None:
    with _answering:
        print(json.dumps({"number": number, **fields}), file=sys.__stdout__, flush=True)


def _cause(error: Exception) -> str:
    return without_secrets(str(error) or type(error).__name__).splitlines()[0][:300]


class _Progress:
    """Tells the supervisor now and then how many bytes a request has dealt with."""

    def __init__(self, number: int) -> None:
        self._number, self._bytes, self._told_at = number, 0, 0.0

    def __call__(self, more: int) -> None:
        self._bytes += more
        if time.monotonic() - self._told_at > _REPORT_SECONDS:
            self._told_at = time.monotonic()
            _answer(self._number, moved=self._bytes)

    def end(self, **fields: object) -> None:
        _answer(self._number, moved=self._bytes, **fields)


class _Transfers:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._store = CacheStore(Layout(setup["root"], setup["user"]))
        self._location = open_location(setup["url"], may_create=not setup["readOnly"])
        self._bound: int = setup["bound"]
        self._scratch: str = setup["scratch"]
        self._turns = threading.Semaphore(64 if self._location.is_concurrent else 1)

    def serve(self, number: int, action: str, key: str) -> None:
        progress = _Progress(number)
        try:
            with self._turns:
                added = self._carry_out(action, key, progress)
        except DamagedEntry:
            progress.end(result="damaged")
        except Exception as error:  # Each protocol's library has errors of its own.
            progress.end(result="failed", cause=_cause(error))
        else:
            progress.end(result="done", added=added)

    def _carry_out(self, action: str, key: str, on_progress: OnProgress) -> int:
        """Returns the bytes that were added to the local cache."""
        if action == "fetch":
            return self._fetch(key, on_progress)
        if action == "remove":
            self._location.remove(key)
        elif action == "replace" or not self._location.has(key):
            self._send(key, on_progress)
        return 0

    @contextlib.contextmanager
    def _archive_path(self) -> Iterator[str]:
        os.makedirs(self._scratch, exist_ok=True)
        path = os.path.join(self._scratch, os.urandom(8).hex())
        try:
            yield path
        finally:
            remove_tree(path)

    def _fetch(self, key: str, on_progress: OnProgress) -> int:
        with self._archive_path() as path:

            def on_download(more: int) -> None:
                on_progress(more)
                if os.path.exists(path) and os.path.getsize(path) > self._bound + 2**20:
                    raise FileNotFoundError("it is too large to keep, and counts as absent")

            try:
                self._location.get(key, path, on_download)
            except FileNotFoundError:
                return 0
            return unpack(self._store, key, path, self._bound, on_progress)

    def _send(self, key: str, on_progress: OnProgress) -> None:
        with self._archive_path() as path:
            try:
                if (entry := self._store.read(key)) is None:
                    return
                pack(self._store, entry, path, on_progress)
            except (FileNotFoundError, DamagedEntry, DisprovedEntry):
                return  # It was pruned or spoilt since it was stored.
            self._location.put(key, path, on_progress)


def main() -> NoReturn:
    sys.stdout = sys.stderr  # A library's chatter must not pass for an answer.
    try:
        transfers = _Transfers(json.loads(sys.stdin.readline()))
    except Exception as error:
        _answer(0, moved=0, result="failed", cause=_cause(error))
        os._exit(1)
    _answer(0, moved=0, result="done")
    for line in sys.stdin:
        threading.Thread(target=transfers.serve, args=json.loads(line), daemon=True).start()
    os._exit(0)
