"""Who holds and who waits for the locks of a DataHome.

Each claim is a file, which counts for as long as its writer or that one's guardian keeps it locked.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.runs import lock
from swaw_async.home.runs.leftovers import clear_leftovers
from swaw_async.system.files import O_BINARY, write_all

CLAIM_SCHEMA = "swaw.async.lock-claim/v1"


class Claim(NamedTuple):
    """A node's wish for some locks. Nodes are named as `RUN/NODE`."""

    locks: tuple[str, ...]
    # The nodes on whose behalf it works, so that their locks do not keep it out.
    within: tuple[str, ...] = ()
    # The nodes that cannot end before it has run.
    delays: tuple[str, ...] = ()
    # The node, once it has the locks.
    holder: str | None = None


class StoredClaim:
    def __init__(self, path: str, claim: Claim) -> None:
        self._path = path
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | O_BINARY, 0o666)
        try:
            text = json.dumps({"schema": CLAIM_SCHEMA, **claim._asdict()})
            write_all(self.descriptor, text.encode())
            lock.acquire(self.descriptor)
        except OSError:
            os.close(self.descriptor)
            raise

    def withdraw(self) -> None:
        lock.release(self.descriptor)
        os.close(self.descriptor)
        with contextlib.suppress(OSError):  # The next reader removes it otherwise.
            os.unlink(self._path)


class ClaimStore:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._directory = os.path.join(layout.scratch, "claims")

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Keeps others from reading and adding. It never waits, but raises TimeoutError."""
        from filelock import FileLock

        os.makedirs(self._directory, exist_ok=True)
        with FileLock(f"{self._directory}.lock", timeout=0):
            yield

    def add(self, claim: Claim) -> StoredClaim:
        return StoredClaim(os.path.join(self._directory, f"{os.urandom(8).hex()}.json"), claim)

    def read(self) -> list[Claim]:
        """The claims that count. The others are removed."""
        claims = []
        for name in os.listdir(self._directory):
            path = os.path.join(self._directory, name)
            if not lock.is_held(path):
                clear_leftovers(self._layout)  # The claim's module may still be at work.
                with contextlib.suppress(OSError):
                    os.unlink(path)
                continue
            with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
                stored = json.load(file)
                locks, within, delays = stored["locks"], stored["within"], stored["delays"]
                claims.append(Claim(tuple(locks), tuple(within), tuple(delays), stored["holder"]))
        return claims
