"""`events.jsonl`: the append-only record of a Run."""

import contextlib
import json
import os

from swaw_async.home.runs import lock as run_lock
from swaw_async.protocol.event_lines import journal_line
from swaw_async.protocol.events import Event, parse_event
from swaw_async.system.files import O_BINARY, sync_to_disk, write_all

JOURNAL_FILE = "events.jsonl"


class Journal:
    """A new journal, locked until it is closed."""

    def __init__(self, run_directory: str) -> None:
        self.path = os.path.join(run_directory, JOURNAL_FILE)
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND | O_BINARY
        self.descriptor = os.open(self.path, flags, 0o666)
        run_lock.acquire(self.descriptor)
        self._length = self._synced = 0
        self._unwritten = bytearray()

    def append(self, event: Event) -> None:
        """Writes an event. If that fails, the event is kept and goes out with the next one."""
        self._unwritten += journal_line(event)
        try:
            write_all(self.descriptor, self._unwritten)
        except OSError as error:
            # A torn line in the middle would hide all that follows it.
            with contextlib.suppress(OSError):
                os.ftruncate(self.descriptor, self._length)
            raise OSError(error.errno, error.strerror, self.path) from None
        self._length += len(self._unwritten)
        self._unwritten = bytearray()

    def sync(self) -> None:
        """Syncs new events, or else dates the file, to show how long a killed supervisor lived."""
        length = self._length
        if length > self._synced:
            sync_to_disk(self.descriptor)
            self._synced = length
        else:
            with contextlib.suppress(OSError):
                os.utime(self.path)

    def close(self) -> None:
        run_lock.release(self.descriptor)
        os.close(self.descriptor)


def is_live(run_directory: str) -> bool:
    return run_lock.is_held(os.path.join(run_directory, JOURNAL_FILE))


def decode_events(raw: bytes) -> tuple[list[Event], int]:
    """The events, and the bytes they take up. Damaged lines and a torn last one are left out."""
    whole = raw.rfind(b"\n") + 1
    events = []
    for line in raw[:whole].splitlines():
        try:
            if event := parse_event(json.loads(line)):
                events.append(event)
        except (ValueError, RecursionError):
            continue  # A power cut can leave a run of zeros.
    return events, whole


def read_events(run_directory: str) -> tuple[list[Event], int]:
    try:
        with open(os.path.join(run_directory, JOURNAL_FILE), "rb") as file:
            return decode_events(file.read())
    except FileNotFoundError:
        return [], 0
