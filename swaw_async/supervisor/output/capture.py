"""One attempt's output: masked, stored, and passed to the feed."""

import os
from collections.abc import Callable

from swaw_async.home.runs.log_order import ORDER_SUFFIX, OrderNotes
from swaw_async.protocol.records import STDERR, STDOUT, NodeOutput
from swaw_async.supervisor.output.feed import Feed
from swaw_async.supervisor.output.masking import Masker
from swaw_async.supervisor.output.secret_forms import Secrets
from swaw_async.system.files import O_BINARY, write_all

SUFFIXES = {STDOUT: ".stdout", STDERR: ".stderr"}
ErrorHandler = Callable[[OSError], None]
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | O_BINARY


class Capture:
    """Takes a module's output. Each log file is created at its first byte."""

    def __init__(
        self,
        node_id: str,
        stem: str,
        secrets: Secrets,
        feed: Feed | None,
        on_error: ErrorHandler,
        is_interactive: bool = False,
    ) -> None:
        self._node_id = node_id
        self._stem = stem
        self._feed = feed if feed and feed.with_output else None
        self._on_error = on_error
        self._files: dict[str, int] = {}
        self._order = OrderNotes()
        self._maskers = (
            {stream: Masker(secrets, is_interactive) for stream in SUFFIXES} if secrets else {}
        )
        self.error: OSError | None = None

    def write(self, stream: int, data: bytes) -> bool:
        self._store(stream, self._maskers[stream].feed(data) if self._maskers else data)
        return self._feed is not None and self._feed.is_congested

    def when_ready(self, resume: Callable[[], None]) -> None:
        assert self._feed is not None
        self._feed.when_ready(resume)

    def _store(self, stream: int, data: bytes) -> None:
        if not data:
            return
        if self._feed is not None:
            self._feed.put(NodeOutput(self._node_id, stream, data))
        if note := self._order.before(stream, data):
            self._append(ORDER_SUFFIX, note)
        self._append(SUFFIXES[stream], data)

    def _append(self, suffix: str, data: bytes) -> None:
        if self.error is None:
            path = self._stem + suffix
            try:
                if suffix not in self._files:
                    self._files[suffix] = os.open(path, _CREATE, 0o666)
                write_all(self._files[suffix], data)
            except OSError as error:
                self.error = OSError(error.errno, error.strerror, path)
                self._on_error(self.error)

    def close(self) -> None:
        for stream, masker in self._maskers.items():
            self._store(stream, masker.finish())
        while self._files:
            os.close(self._files.popitem()[1])
