"""Decides which modules of a Run get the caller's stdin, its keyboard, or only its colours."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

from swaw_async import Plan
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.job import Borrowed
from swaw_async.cli.terminal import keyboard as keys
from swaw_async.cli.terminal import stdin as piped
from swaw_async.protocol.each.ids import template_id
from swaw_async.system.streams import PLAIN, ModuleStreams

assert sys.platform != "win32"

# A pager would wait for keys that a module without the keyboard never gets.
_NO_PAGERS = dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat")


class SharedStreams:
    """`readers` are the nodes that may have stdin. `is_shown` says that output shows at once."""

    def __init__(
        self, call: Invocation, plan: Plan, borrowed: Borrowed, readers: set[str], is_shown: bool
    ) -> None:
        self._call, self._borrowed = call, borrowed
        self._contracts = {template_id(one.id): one.contract for one in plan.nodes if one.callable}
        screen, environment = call.console.terminal, call.caller.environment
        self._stdin = borrowed.stdin
        self._is_typed = self._stdin is not None and os.isatty(self._stdin)
        has_keyboard = borrowed.keyboard is not None and is_shown
        if self._is_typed and not has_keyboard:
            self._stdin = None
        # The other end of a pipe may be a pager, which needs the keyboard itself.
        is_shared = call.job.stdout_is_a_pipe and not screen.stdout
        # So may other jobs of `make -j`, or a script that has started us with `&` and so /dev/null.
        is_shared |= "--jobserver" in environment.get("MAKEFLAGS", "")
        is_shared |= not (self._is_typed or call.job.stdin_is_a_stream)
        self._has_terminal = has_keyboard and (screen.stdout or screen.stderr) and not is_shared
        wants_colours = not environment.get("NO_COLOR") and environment.get("TERM") != "dumb"
        is_on_screen = is_shown and screen.stdout and screen.stderr
        self._keeps_colours = bool(plan.request.names) and is_on_screen and wants_colours
        self._is_piped = (
            call.job.stdin_is_a_stream
            and self._stdin is not None
            and not piped.has_ended(self._stdin)
        )
        self._readers = {one for one in readers if self._is_piped or self._may_be_typed_to(one)}
        # These may still take a result from the cache. If they run, they can be typed to.
        self._cached_readers = readers - self._readers if self._has_terminal else set()
        self._starting_points: dict[str, piped.StartingPoint] = {}
        self._relays: dict[str, keys.KeyRelay] = {}
        if borrowed.keyboard is not None:
            keys.remember_modes(call.job, borrowed.keyboard)

    def _may_be_typed_to(self, node_id: str) -> bool:
        """A cached node gives up its cache for a terminal only if it was asked to."""
        contract = self._contracts[template_id(node_id)]
        is_asked = contract.interactive or self._call.given("stdin").get("stdin")
        has_input = self._has_terminal or (self._is_typed and self._stdin is not None)
        return has_input and bool(contract.cache is None or is_asked)

    def gives_input(self, node_id: str) -> bool:
        return node_id in self._readers

    def has_read_keys(self, node_id: str) -> bool:
        return node_id in self._relays and self._relays[node_id].keys_read > 0

    @contextlib.contextmanager
    def open(self, node_id: str) -> Iterator[ModuleStreams]:
        is_reader = node_id in self._readers or node_id in self._cached_readers
        if is_reader and not self._call.job.is_stdin_taken:
            self._call.job.is_stdin_taken = True
            try:
                with self._open_for_reader(node_id) as streams:
                    yield streams
            finally:
                self._call.job.is_stdin_taken = False
        # A cached node's output may be shown again where there is no terminal.
        elif self._keeps_colours and self._contracts[template_id(node_id)].cache is None:
            size = self._call.console.terminal.columns, self._call.console.terminal.rows
            with keys.open_pty(*size) as stdout, keys.open_pty(*size) as stderr:
                yield ModuleStreams(None, stdout, stderr, None, _NO_PAGERS)
        else:
            yield PLAIN

    @contextlib.contextmanager
    def _open_for_reader(self, node_id: str) -> Iterator[ModuleStreams]:
        call, keyboard = self._call, self._borrowed.keyboard
        if node_id in self._starting_points:
            self._starting_points[node_id].go_back()
        elif self._is_piped and self._stdin is not None:
            self._starting_points[node_id] = piped.StartingPoint(self._stdin)
        if keyboard is None or not self._has_terminal:
            if keyboard is None or not self._is_typed:
                yield ModuleStreams(self._stdin)
            else:
                with keys.echo_restored(call.job, keyboard):
                    yield ModuleStreams(self._stdin if call.job.is_in_foreground else None)
            return
        is_service = self._contracts[template_id(node_id)].ready is not None
        screen = call.console.terminal
        with keys.open_module_terminal(
            call.job, keyboard, self._interrupt, is_service, self._has_a_writer
        ) as relay:
            self._relays[node_id], pty = relay, relay.pty
            stdin = pty.slave if self._is_typed else self._stdin
            stdout, stderr = (pty if is_one else None for is_one in (screen.stdout, screen.stderr))
            if node_id in self._cached_readers:
                stdout = stderr = None
            yield ModuleStreams(stdin, stdout, stderr, pty)

    def _has_a_writer(self) -> bool:
        """The program before us in a pipeline may prompt, as `sudo` and `ssh` do."""
        return self._is_piped and self._stdin is not None and piped.has_a_writer(self._stdin)

    def _interrupt(self) -> None:
        self._call.job.took_ctrl_c = True
        self._call.interrupts.deliver(signal.SIGINT)
