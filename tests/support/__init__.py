"""A project with a DataHome, and ways to call swaw in it."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import swaw_async
from swaw_async.cli.console import Console, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.main import run_command_line
from swaw_async.client.endpoint import endpoint_of
from swaw_async.client.options import CommandLine
from swaw_async.home.layout import Layout
from swaw_async.home.maps.editing import flow_bytes, initialise, skill_bytes
from swaw_async.host.control import stop_all
from swaw_async.protocol.skill import Skill

REPOSITORY = Path(__file__).parents[2]
SWAW = [sys.executable, "-m", "swaw_async"]


def wait_until(condition, seconds=60):
    """The condition's first true value. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited event did not happen"
        time.sleep(0.01)
    return value


def growing_limits(first):
    """Timeouts to try until one leaves a module time enough, however busy the machine is."""
    yield from (first, 3, 12, 40)
    raise AssertionError("no timeout was long enough")


def needs_counted_writes(directory):
    """Skips a test unless Linux counts the bytes that a process writes to this directory."""
    if not os.path.exists("/proc/self/io"):
        pytest.skip("it needs Linux's counts of writes")
    kind = subprocess.check_output(["stat", "-f", "-c", "%T", directory], text=True).strip()
    if kind not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip(f"writes to {kind} may not be counted")


def has_whole_line(file):
    return file.exists() and file.read_text().endswith("\n")


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Result:
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return self.stderr.decode(errors="replace")

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def run_id(self):
        first = self.err.splitlines()[0]
        assert first.startswith("[RUN] "), self.err
        return first.removeprefix("[RUN] ")


class CollectingOutlet:
    def __init__(self):
        self.streams = {1: bytearray(), 2: bytearray()}

    def write(self, stream, data, *, is_text):
        self.streams[stream] += data

    async def drain(self):
        pass


class Project:
    """`swaw` and `popen` start the real command; `call` runs the same code here, far sooner.

    Scripts of nodes can reach the project directory as `$P`.
    """

    def __init__(self, root, via="no-host", *, create=True):
        self.root = Path(root)
        self.via = via
        self.home = self.root / ".swaw"
        self.map = self.home / "admin" / "map"
        self.runs = self.home / "admin" / "runs"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SWAW_")}
        self.env |= {"P": str(self.root), "SWAW_DEBUG": "1"}
        self.env["PATH"] = os.path.dirname(sys.executable) + os.pathsep + self.env["PATH"]
        if via == "no-host":
            self.env["SWAW_NO_HOST"] = "1"
        self._processes = []
        self.root.mkdir(parents=True, exist_ok=True)
        if create:
            initialise(Layout(str(self.home)))

    def write(self, path, content):
        """Writes a file, given relative to the project."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def flow(self, node, **keys):
        """Underscores in the keys stand for hyphens."""
        keys = {key.replace("_", "-"): value for key, value in keys.items()}
        return self.write(self.map / node / "flow.toml", flow_bytes(keys))

    def skill(self, node, module, executable, arguments=(), version="1.*", **flow):
        skill = Skill(module, version, executable, tuple(arguments))
        self.write(self.map / node / "skill.toml", skill_bytes(skill))
        if flow:
            self.flow(node, **flow)

    def exec(self, node, *command, **flow):
        self.skill(node, "swaw/core/exec", "exec", command, **flow)

    def sh(self, node, script=":", **flow):
        self.exec(node, "sh", "-c", script, "sh", **flow)

    def python(self, node, code, **flow):
        self.exec(node, sys.executable, "-c", code, **flow)

    def publish(self, content, module="acme/tools/tool", version="1.0.0", name="tool"):
        file = self.write("to-publish", content)
        result = self.call(
            "module", "publish", file, "--id", module, "--version", version, "--name", name
        )
        assert result.code == 0, result.err
        (directory,) = (self.home / "admin" / "modules" / module).glob(f"*/{version}")
        return directory

    def caller(self, env=None, cwd=None):
        return swaw_async.Caller(str(cwd or self.root), self.env | (env or {}))

    def open(self, env=None, cwd=None):
        return swaw_async.open_home(self.home, caller=self.caller(env, cwd))

    def call(self, *words, env=None, cwd=None):
        async def run():
            outlet = CollectingOutlet()
            line = CommandLine([str(word) for word in words])
            console = Console(outlet, Terminal())
            code = await run_command_line(Invocation(line, self.caller(env, cwd), console))
            return Result(code, *map(bytes, outlet.streams.values()))

        return asyncio.run(run())

    def popen(self, *words, env=None, cwd=None, prefix=(), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        options.setdefault("stdin", subprocess.DEVNULL)
        command = [*prefix, *SWAW, *map(str, words)]
        process = subprocess.Popen(
            command, cwd=cwd or self.root, env=self.env | (env or {}), **options
        )
        self._processes.append(process)
        return process

    def swaw(self, *words, **options):
        return finish(self.popen(*words, **options))

    def refused(self, *words, code=None, says=(), unless=None, **options):
        """Checks a refusal: its code and message, and that no Run and no process came of it.

        One whose message holds `unless` is not the awaited one, and gives None.
        """
        before = self.run_ids()
        with _spawns() as spawned:
            result = self.call("--json", *words, **options)
        assert result.code == 1, result.err
        assert result.err.startswith("[ERROR] ")
        error = result.json["error"]
        if unless and unless in error["message"]:
            return None
        assert code in (None, error["code"]), error
        for text in [says] if isinstance(says, str) else says:
            assert text in error["message"]
            assert text in result.err
        assert self.run_ids() == before
        assert spawned == []
        return error

    def tree(self, target, *words, **options):
        """Runs a subtree here, and returns its nodes from `run.json`."""
        result = self.call(target, "--json", *words, **options)
        assert "nodes" in result.json, result.err
        return result.json["nodes"]

    def run_ids(self):
        return sorted(os.listdir(self.runs)) if self.runs.exists() else []

    def record(self, run_id=None):
        return json.loads((self.runs / (run_id or self.run_ids()[-1]) / "run.json").read_bytes())

    def settled(self):
        """The last Run's record once its dead supervisor's guardian has let go of it, too."""
        wait_until(lambda: self.call("runs", "show", "last", "--json").json["result"]["error"])
        return self.record()

    def events(self, run_id=None):
        journal = self.runs / (run_id or self.run_ids()[-1]) / "events.jsonl"
        # A live Run may be in the middle of a line.
        whole = wait_until(lambda: (raw := journal.read_bytes()).endswith(b"\n") and raw)
        return [json.loads(line) for line in whole.splitlines()]

    def wait_for(self, name):
        """The text of a project file, once a whole line has been written to it."""
        file = self.root / name
        wait_until(lambda: has_whole_line(file))
        return file.read_text()

    def lines(self, name):
        file = self.root / name
        return file.read_text().splitlines() if file.exists() else []

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
        if self.via == "host" and self.home.exists():
            stop_all(endpoint_of(str(self.home), "admin"), force=True)


def finish(process):
    stdout, stderr = process.communicate(timeout=150)
    result = Result(process.returncode, stdout or b"", stderr or b"")
    assert "Traceback" not in result.err, result.err
    return result


def states(nodes):
    """`state` or `state/reason` for each node of `run.json`, by the last part of its id."""
    return {
        node_id.rpartition("/")[2]: "/".join(filter(None, (node["state"], node["reason"])))
        for node_id, node in nodes.items()
    }


_spawn_lists = []


def _note_spawn(event, arguments):
    if event in ("subprocess.Popen", "os.posix_spawn", "os.fork"):
        for spawned in _spawn_lists:
            spawned.append(arguments)


sys.addaudithook(_note_spawn)


@contextlib.contextmanager
def _spawns():
    _spawn_lists.append(spawned := [])
    try:
        yield spawned
    finally:
        _spawn_lists.pop()
