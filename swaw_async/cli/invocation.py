"""One call of the command line, with everything that a command may use."""

import argparse
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import swaw_async
from swaw_async.cli.console import Console, Interrupts
from swaw_async.cli.job import Job
from swaw_async.client.options import CommandLine
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Problem


@dataclass(slots=True)
class Invocation:
    line: CommandLine
    caller: Caller
    console: Console
    interrupts: Interrupts = field(default_factory=Interrupts)
    # Set by a host that can keep a Run going alone. Calling it lets the client go with exit 0.
    detach: Callable[[], None] | None = None
    # The line as the grammar reads it, from the moment that its command or method is called.
    options: argparse.Namespace = field(default_factory=argparse.Namespace)
    job: Job = field(default_factory=Job)

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that the command takes and that have a value."""
        values = vars(self.options)
        return {name: values[name] for name in names if values.get(name) is not None}

    def open_home(self) -> "swaw_async.DataHome":
        return swaw_async.open_home(self.line.home, user=self.line.user, caller=self.caller)

    def suggest(self, *words: str) -> str:
        """A command line to show the user, which reaches the same DataHome as the same user."""
        home = ["--home", self.line.home] if self.line.home else []
        user = ["--user", self.line.user] if self.line.user else []
        return shlex.join(["swaw", *home, *user, *words])

    def warn(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.console.err(f"[{problem.severity.upper()}] {problem}")

    def answer(self, document: object, *lines: str) -> int:
        """Prints the result: the document under `--json`, else the lines. The exit code is 0."""
        if self.options.json:
            self.console.json(document)
        elif lines:
            self.console.out("\n".join(lines))
        return 0
