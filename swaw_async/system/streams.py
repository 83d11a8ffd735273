"""What a module gets in place of an empty stdin and two pipes."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

# Moves a terminal's cursor down and keeps its column.
LINE_DOWN = "\x1bD"


class Pty(NamedTuple):
    """The descriptors of a pseudo-terminal. The module gets `slave`."""

    master: int
    slave: int


class ModuleStreams(NamedTuple):
    """Descriptors that stay their maker's. `controlling` becomes the module's `/dev/tty`."""

    stdin: int | None = None
    stdout: Pty | None = None
    stderr: Pty | None = None
    controlling: Pty | None = None
    variables: Mapping[str, str] = {}


PLAIN = ModuleStreams()


class StreamSource(Protocol):
    """Decides on the streams of each module of a Run."""

    def gives_input(self, node_id: str) -> bool:
        """Whether the node is meant to read what the caller sends, which no cache key covers."""

    def has_read_keys(self, node_id: str) -> bool:
        """Whether the node's last process read anything that was typed."""

    def open(self, node_id: str) -> AbstractContextManager[ModuleStreams]:
        """The streams for one process of the node."""
