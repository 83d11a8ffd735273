"""A project whose calls go through a host, and which leaves none behind."""

import asyncio
import contextlib
import functools
import os
import sys

import psutil
import pytest

from swaw_async.cli.console import Console, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.main import run_command, run_command_line
from swaw_async.client.endpoint import endpoint_of
from swaw_async.client.options import CommandLine
from swaw_async.host import control
from tests.support import CollectingOutlet, Project, Result, is_alive, table_client, wait_until

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs sh, signals or sockets")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
# A script for a node: it writes its pid to `started`, and ends once `go` exists.
GATED = 'echo $$ >> "$P/started"; until [ -e "$P/go" ]; do sleep 0.02; done'


class Hosted(Project):
    def __init__(self, root):
        super().__init__(root, "host")
        self.endpoint = endpoint_of(str(self.home), "admin")

    def status(self):
        return control.ask(self.endpoint, "status")

    def start(self, **options):
        result = self.swaw("core/.help", **options)
        assert result.code == 0, result.err
        return self.status()["pid"]

    def stop(self):
        return control.stop_all(self.endpoint, force=True)

    def command(self, *words):
        """`swaw host ...` in this process, which saves its imports."""
        outlet = CollectingOutlet()
        line, console = CommandLine(["host", *map(str, words)]), Console(outlet, Terminal())
        handler = functools.partial(run_command, module="swaw_async.host.command")
        code = asyncio.run(run_command_line(Invocation(line, self.caller(), console), handler))
        return Result(code, *map(bytes, outlet.streams.values()))

    def plain(self, *words, **options):
        return table_client.call(self.endpoint, self.home / "admin", *words, **options)

    def gate(self, node, then=":"):
        """A node that waits for `open_gate`."""
        for name in ("started", "go"):
            (self.root / name).unlink(missing_ok=True)
        self.sh(node, f"{GATED}; {then}")

    def open_gate(self):
        self.write("go", "")

    def hosts(self):
        """The pids of all hosts of this DataHome, as the system lists them."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                words = process.cmdline()
                is_host = any("host.main" in one or "swaw-async-host" in one for one in words)
                if is_host and str(self.home) in words and is_alive(process.pid):
                    found.append(process.pid)
        return found

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
        self.stop()
        wait_until(lambda: not self.hosts(), 10)
        if sys.platform != "win32":
            directory, name = os.path.split(self.endpoint.removesuffix(".sock"))
            left = os.listdir(directory) if os.path.isdir(directory) else []
            assert not [one for one in left if one.startswith(name)]
