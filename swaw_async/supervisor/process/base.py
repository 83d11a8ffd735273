"""What the supervisor asks of a platform's processes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from swaw_async.protocol.records import Usage
from swaw_async.system.streams import PLAIN, ModuleStreams

# How long a child's pipes may stay open after its exit, held by something that has escaped it.
DRAIN_SECONDS = 0.1
KILL_SECONDS = 5.0
POLL_SECONDS = 0.005


class LayeredEnvironment(Mapping[str, str]):
    """A child's own variables, on top of a `base` that many children share and nobody changes."""

    __slots__ = ("base", "own")

    def __init__(self, base: Mapping[str, str], own: Mapping[str, str]) -> None:
        self.base = base
        self.own = own

    def __getitem__(self, name: str) -> str:
        return self.own[name] if name in self.own else self.base[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self.base, **self.own})

    def __len__(self) -> int:
        return len({**self.base, **self.own})


class Command(NamedTuple):
    """A program to start. `argv[0]` is its absolute path, and no umask means our own."""

    argv: Sequence[str]
    directory: str
    environment: Mapping[str, str]
    umask: int | None = None
    streams: ModuleStreams = PLAIN


class Ended(NamedTuple):
    """How a child ended. `code` is 128+n for signal n; `was_stopped` says `stop` came first."""

    code: int
    signal: int | None
    was_stopped: bool
    usage: Usage | None = None


class OutputSink(Protocol):
    def write(self, stream: int, data: bytes) -> bool:
        """Takes bytes of stream 1 or 2. True asks the writer to pause until `when_ready`."""

    def when_ready(self, resume: Callable[[], None]) -> None:
        """The writer calls this at once after such a True, and never otherwise."""


class Child(Protocol):
    def stop(self, force: bool) -> None:
        """Asks the process and all it started to end, or kills them."""

    async def wait(self, *, for_all: bool = False) -> Ended:
        """Waits for the exit, kills what is left and delivers the rest of the output.

        With `for_all`, it returns only when all that the process started is dead, which costs time.
        If it is cancelled, it kills the process.
        """


class Spawner(Protocol):
    """The processes of one Run. None is left when its context ends, or when we die."""

    def capacity(self) -> int | None:
        """How many children the limit on open files allows at once."""

    def guard(self, lock_descriptor: int) -> Callable[[], None]:
        """Keeps a lock held, should we die, until the children are dead. The result ends that."""

    def keep_notes(self, keep: Callable[[bytes], None]) -> None:
        """Hands over the notes by which children can be found, should the guardian die too."""

    def spawn(self, command: Command, output: OutputSink) -> Child:
        """Starts the program, or raises OSError."""
