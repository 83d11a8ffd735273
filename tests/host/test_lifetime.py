"""How a host starts, is replaced and leaves."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest

from swaw_async.client.endpoint import endpoint_of
from swaw_async.client.starting import try_lock
from swaw_async.host import control
from swaw_async.host.sources import SourceStamp
from tests.host.hosted import linux_only, posix_only
from tests.support import REPOSITORY, finish, is_alive, wait_until
from tests.support.table_client import frame


def test_start_status_and_stop(cold):
    started = cold.swaw("host", "start", "--json").json
    assert (started["running"], started["endpoint"]) == (True, cold.endpoint)
    assert started["version"] == cold.call("--version").out.split()[1]
    cold.python("core/sleeps", "import time; print('up', flush=True); time.sleep(300)")
    caller = cold.popen("core/sleeps")
    caller.stdout.readline()
    status = cold.command("status", "--json").json
    assert (status["pid"], status["calls"]) == (started["pid"], 1)
    assert "Stopped" in cold.swaw("host", "stop").out
    assert not is_alive(started["pid"])
    assert "interrupted" in json.dumps(cold.record()["result"])
    assert finish(caller).code == 143
    status = cold.command("status", "--json").json
    assert (status["running"], status["pid"], status["version"]) == (False, None, None)


@linux_only
def test_the_host_keeps_nothing_of_its_first_caller_and_leaves_with_its_home(cold):
    reader, writer = os.pipe()
    pid = cold.start(prefix=["sh", "-c", "trap '' HUP USR1; exec \"$@\"", "sh"], pass_fds=[writer])
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b""
    assert psutil.Process(pid).cwd() == "/"
    assert os.getsid(pid) != os.getsid(0)
    cold.sh("core/signals", "grep SigIgn /proc/self/status")
    assert int(cold.swaw("core/signals").out.split()[1], 16) == 0

    cold.gate("core/gated")
    cold.swaw("--detach", "core/gated")
    module = int(cold.wait_for("started"))
    cold.home.rename(cold.root / "elsewhere")
    wait_until(lambda: not is_alive(pid))
    assert not is_alive(module)


@pytest.mark.slow
@posix_only
def test_a_host_is_idle_only_without_runs(cold):
    cold.gate("core/gated")
    cold.swaw("--detach", "core/gated", env={"SWAW_HOST_IDLE_SECONDS": "0.6"})
    pid = cold.status()["pid"]
    with pytest.raises(psutil.TimeoutExpired):
        psutil.Process(pid).wait(1.2)
    assert cold.status()["calls"] == 1
    cold.open_gate()
    wait_until(lambda: not is_alive(pid))
    assert cold.record()["result"]["exitCode"] == 0


@posix_only
@pytest.mark.slow
def test_after_a_kill_one_new_host_serves_ten_clients(cold):
    cold.gate("core/gated")
    cold.sh("core/parent", "echo $PPID")
    caller = cold.popen("core/gated")
    module, old = int(cold.wait_for("started")), cold.status()["pid"]
    os.kill(old, signal.SIGKILL)
    lost = finish(caller)
    assert (lost.code, "the host ended" in lost.err) == (1, True)
    wait_until(lambda: not is_alive(module))

    results = [finish(one) for one in [cold.popen("core/parent") for _ in range(10)]]
    new = cold.status()["pid"]
    assert [(one.code, one.out) for one in results] == [(0, f"{new}\n")] * 10
    assert cold.hosts() == [new] != [old]
    wait_until(lambda: "interrupted" in cold.swaw("runs", "show", lost.run_id).out)


def test_an_installer_that_replaces_the_package_is_noticed(project):
    file = project.write("site-packages/swaw_async/__init__.py", "1")
    stamp = SourceStamp(str(file.parent))
    project.write("site-packages/swaw_async/__pycache__/late.pyc", "")
    assert not stamp.has_changed()
    shutil.copy2(file, project.root / "same-size-and-time")
    os.replace(project.root / "same-size-and-time", file)
    assert stamp.has_changed()


def copied_package(project):
    """Makes the project's calls run from a copy of the package."""
    package = project.root / "checkout" / "swaw_async"
    shutil.copytree(REPOSITORY / "swaw_async", package)
    project.env["PYTHONPATH"] = str(package.parent)
    return package


@pytest.mark.slow
@posix_only
def test_after_a_change_of_the_code_the_old_host_only_finishes_its_runs(cold):
    package = copied_package(cold)
    cold.gate("core/gated", "echo finished")
    caller = cold.popen("core/gated")
    cold.wait_for("started")
    old = cold.status()["pid"]
    source = package / "cli" / "commands" / "runs.py"
    source.write_text(source.read_text().replace('"\\n".join(map(_row, shown))', '"new code"'))

    assert cold.swaw("runs", "list").out == "new code\n"
    assert sorted(cold.hosts()) == sorted([old, cold.status()["pid"]])
    cold.open_gate()
    assert finish(caller).out == "finished\n"
    wait_until(lambda: not is_alive(old))

    # Another installation takes over too, and `host stop` still finds the one that retired.
    cold.gate("core/gated")
    cold.swaw("--detach", "core/gated")
    second = cold.status()["pid"]
    del cold.env["PYTHONPATH"]
    third = cold.start()
    assert sorted(cold.command("stop", "--json").json["stopped"]) == sorted([second, third])
    assert cold.hosts() == []


@posix_only
def test_a_call_runs_here_when_the_host_is_foreign(cold):
    cold.sh("core/parent", "echo $PPID")
    lock, heard = try_lock(cold.endpoint), []

    def refuse_all():
        connection, _ = server.accept()
        with connection:
            heard.append(connection.recv(1 << 20))
            connection.sendall(frame(5, b"[ERROR] unknown kind\r\n") + frame(4, b"\1\0\0\0"))

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(cold.endpoint)
        server.listen()
        (thread := threading.Thread(target=refuse_all, daemon=True)).start()
        caller = cold.popen("core/parent")
        assert finish(caller).out == f"{caller.pid}\n"
        thread.join()
    os.close(lock)
    assert heard[0][6:8] == (257).to_bytes(2, "little")
    assert len(cold.run_ids()) == 1


@posix_only
def test_a_call_runs_here_when_no_host_can_start(cold):
    cold.sh("core/parent", "echo $PPID")
    (copied_package(cold) / "host" / "main.py").write_text("raise MemoryError('no room')")
    caller = cold.popen("core/parent")
    assert finish(caller).out == f"{caller.pid}\n"
    result = cold.swaw("host", "start")
    assert (result.code, "MemoryError: no room" in result.err) == (1, True)


def test_a_call_with_a_refused_home_or_user_starts_no_host(cold, tmp_path):
    homeless = cold.popen("--home", tmp_path, "core/helloworld")
    assert "nobody" in cold.swaw("--user", "nobody", "core/helloworld").err
    assert "swaw init" in finish(homeless).err
    assert cold.hosts() == []


def test_each_user_has_a_host_which_checks_the_user_at_every_call(cold):
    assert cold.call("core/admin/user/create", "alice").code == 0
    endpoint = endpoint_of(str(cold.home), "alice")
    try:
        result = cold.swaw("--user", "alice", "core/helloworld")
        assert os.listdir(cold.home / "alice" / "runs") == [result.run_id]
        assert (control.ask(endpoint, "status")["running"], cold.status()) == (True, None)
        (cold.home / "alice" / "user.json").unlink()
        assert cold.swaw("--user", "alice", "core/helloworld").code == 1
        assert os.listdir(cold.home / "alice" / "runs") == [result.run_id]
    finally:
        control.stop_all(endpoint, force=True)


_LATE_IMPORTS = """
import sys, anyio
from swaw_async.api import hosting, pinning
from swaw_async.cli.console import Console, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.main import run_command_line
from swaw_async.client.options import CommandLine
from swaw_async.host import main, session
from swaw_async.protocol.caller import Caller

class Discard:
    def write(self, *_, **__): pass
    async def drain(self): pass

async def serve():
    with hosting.share_spawner():
        main._preload()
        before = set(sys.modules)
        for line in sys.argv[1:]:
            console = Console(Discard(), Terminal())
            call = Invocation(CommandLine(line.split()), Caller.current(), console)
            assert await run_command_line(call) == 0, line
    print(*(name for name in set(sys.modules) - before if name.startswith("swaw_async")))

anyio.run(serve)
"""


def test_hosted_calls_import_nothing_of_ours_that_was_not_preloaded(project):
    lines = [
        *("core/helloworld", "core/helloworld/.tree", "core/.help", "check", "find hello"),
        *("core/helloworld/.plan --format svg", "complete --current=core/", "runs list"),
        *("runs show last --format junit", "runs replay last", "skill show core/helloworld"),
        "core/helloworld/.plan --format mermaid",
    ]
    command = [sys.executable, "-c", _LATE_IMPORTS, *lines]
    late = subprocess.check_output(command, cwd=project.root, env=project.env, text=True)
    assert late.split() == []
