"""One call of the command line, with everything that a command may use."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

import swaw_async
from swaw_async.cli.console import Console, Interrupts
from swaw_async.client.options import CommandLine
from swaw_async.protocol.caller import Caller


@dataclass(slots=True)
class Invocation:
    line: CommandLine
    caller: Caller
    console: Console
    interrupts: Interrupts = field(default_factory=Interrupts)
    # Set by a host that can keep a Run going alone. Calling it lets the client go with exit 0.
    detach: Callable[[], None] | None = None

    def open_home(self) -> "swaw_async.DataHome":
        return swaw_async.open_home(self.line.home, user=self.line.user, caller=self.caller)

    def suggest(self, *words: str) -> str:
        """A command line to show the user, which reaches the same DataHome as the same user."""
        home = ["--home", self.line.home] if self.line.home else []
        user = ["--user", self.line.user] if self.line.user else []
        return shlex.join(["swaw", *home, *user, *words])
