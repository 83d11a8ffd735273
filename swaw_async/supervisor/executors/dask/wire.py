"""What a supervisor and a worker say to each other.

The supervisor makes requests, `[run, verb, ticket, *arguments]`, and gets `[error, answer]`.
One of them, `poll`, waits for the worker's news, each `[ticket, kind, *details]`:

    claim                  a thread is held for this ticket
    output STREAM BYTES    the module wrote something
    exit EXIT PARCEL       it has ended; here is the first parcel of its files
    gone WHY               the worker has given the attempt up
"""

from typing import Any, NamedTuple

import msgpack  # type: ignore[import-untyped]
from distributed.protocol.serialize import Serialize

HANDLER = "swaw_v1"
POLL_SECONDS = 5.0
# A module is paused while this much of its output is not yet acknowledged.
OUTPUT_WINDOW = 1024 * 1024
# The names in an attempt's directory on the worker, and in the parcels that come back.
WORK, LOG, INPUTS = "work", "log.jsonl", "inputs"


class ReleaseName(NamedTuple):
    module: str
    version: str
    platform: str
    sha256: str


class Order(NamedTuple):
    """One call of a module. `inputs` holds paths in the attempt's directory, by variable."""

    release: ReleaseName
    arguments: tuple[str, ...]
    variables: dict[str, str]
    unset: list[str]
    inputs: dict[str, str | dict[str, str]]
    secret_names: list[str]
    children: tuple[str, ...]
    umask: int | None


def seal(message: object) -> Serialize:
    """A memoryview prints as its address, so not even Dask's debug log shows what it holds."""
    return Serialize(memoryview(msgpack.packb(message, unicode_errors="surrogatepass")))  # type: ignore[no-untyped-call]


def unseal(sealed: memoryview) -> Any:
    return msgpack.unpackb(sealed, unicode_errors="surrogatepass", use_list=False)
