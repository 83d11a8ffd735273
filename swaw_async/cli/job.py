"""A call as the shell's job: its stdin and keyboard, Ctrl-Z, `fg` and resizes."""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from swaw_async.system.pausing import Pause


class Borrowed(NamedTuple):
    """The caller's descriptors. There is a `keyboard` only in a terminal's foreground."""

    stdin: int | None = None
    keyboard: int | None = None


@dataclass(slots=True)
class Job:
    # Gives the fields of Borrowed. It is None if the caller has nothing to lend.
    lender: Callable[[], Awaitable[list[int]]] | None = None
    stdin_is_a_stream: bool = False
    stdout_is_a_pipe: bool = False
    pause: Pause = field(default_factory=Pause)
    is_in_foreground: bool = True
    # Puts keys back into the terminal's input, for the shell to read.
    give_back: Callable[[bytes], None] | None = None
    # Whether Ctrl-C has interrupted the call by way of a module's terminal.
    took_ctrl_c: bool = False
    # The terminal's modes before any module had it.
    terminal_modes: list[Any] | None = None
    # Whether a module has stdin now. The Runs of a watch share it.
    is_stdin_taken: bool = False
    # Set by the one module that has the keyboard.
    on_resize: Callable[[], None] | None = None

    def go_on(self, is_in_foreground: bool) -> None:
        if is_in_foreground != self.is_in_foreground:
            self.pause.set(True)  # The keyboard changes hands only around a pause.
        self.is_in_foreground = is_in_foreground
        self.pause.set(False)

    def resized(self) -> None:
        if self.on_resize is not None:
            self.on_resize()

    @contextlib.asynccontextmanager
    async def borrowed(self) -> AsyncIterator[Borrowed]:
        descriptors = await self.lender() if self.lender else []
        try:
            yield Borrowed(*descriptors)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
