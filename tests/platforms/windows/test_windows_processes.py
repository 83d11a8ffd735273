import asyncio
import json
import os
import random
import subprocess
import sys
import time

import psutil
import pytest
import win32event

from swaw_async.supervisor.process.base import Command
from swaw_async.supervisor.process.spawning import open_spawner
from tests.support import is_alive, wait_until

IDLE = "import time\nfor _ in range(3000): time.sleep(0.05)"
GRANDCHILD = f"""
import subprocess, sys
print(subprocess.Popen([sys.executable, "-S", "-c", {IDLE!r}]).pid, flush=True)
"""


class Sink:
    def __init__(self, congested=False):
        self.streams = {1: b"", 2: b""}
        self.congested = congested
        self.spoke = asyncio.Event()
        self.resume = None

    def write(self, stream, data):
        self.streams[stream] += data
        if self.streams[1].endswith(b"\n") or self.congested:
            self.spoke.set()
        return self.congested

    def when_ready(self, resume):
        self.resume = resume


def python(code, *arguments, environment=os.environ):
    return Command([sys.executable, "-S", "-c", code, *arguments], os.getcwd(), environment)


async def run(command):
    with open_spawner() as spawner:
        ended = await spawner.spawn(command, sink := Sink()).wait()
    return ended, sink.streams


async def started(spawner, code, sink):
    child = spawner.spawn(python(code), sink)
    waiting = asyncio.create_task(child.wait())
    await sink.spoke.wait()
    return child, waiting


@pytest.mark.asyncio
async def test_seeded_arguments_arrive_unchanged():
    pick = random.Random(4)
    words = ["".join(pick.choices('"\\ \ta%&^\ud800世', k=pick.randrange(7))) for _ in range(1500)]
    _, streams = await run(python("import json, sys; print(json.dumps(sys.argv[1:]))", *words))
    assert json.loads(streams[1]) == words


@pytest.mark.asyncio
async def test_of_variables_that_differ_in_case_the_last_wins():
    code = "import os; print(ascii(os.environ['MODE']))"
    environment = {**os.environ, "MODE": "old", "Mode": "new\ud800"}
    assert (await run(python(code, environment=environment)))[1][1] == b"'new\\ud800'\r\n"


@pytest.mark.asyncio
async def test_no_other_handle_is_inherited_and_no_window_opens():
    code = """
import ctypes, sys
ctypes.windll.kernel32.SetEvent(int(sys.argv[1]))
print(ctypes.windll.kernel32.GetConsoleWindow())
"""
    event = win32event.CreateEvent(None, True, False, None)
    os.set_handle_inheritable(int(event), True)
    _, streams = await run(python(code, str(int(event))))
    assert streams == {1: b"0\r\n", 2: b""}
    assert win32event.WaitForSingleObject(event, 0) == win32event.WAIT_TIMEOUT


@pytest.mark.asyncio
async def test_a_congested_sink_holds_the_writer_back_and_loses_nothing():
    code = "import sys; sys.stdout.buffer.write(b'x' * 5_000_000)"
    with open_spawner() as spawner:
        _, waiting = await started(spawner, code, sink := Sink(congested=True))
        assert not (await asyncio.wait([waiting], timeout=0.3))[0]
        assert len(sink.streams[1]) <= 64 * 1024
        sink.congested = False
        sink.resume()
        assert (await waiting).code == 0
    assert sink.streams[1] == b"x" * 5_000_000


@pytest.mark.asyncio
async def test_output_left_in_a_paused_pipe_is_delivered_at_the_exit():
    code = "import os\nfor _ in range(500): os.write(1, b'x' * 100)"
    with open_spawner() as spawner:
        await spawner.spawn(python(code), sink := Sink(congested=True)).wait()
    assert sink.streams[1] == b"x" * 50_000


@pytest.mark.asyncio
async def test_a_stop_is_polite_first_and_then_kills_the_whole_job():
    code = "import signal\nsignal.signal(2, lambda *_: print('no', flush=True))" + GRANDCHILD + IDLE
    with open_spawner() as spawner:
        child, waiting = await started(spawner, code, sink := Sink())
        sink.spoke.clear()
        child.stop(force=False)
        await sink.spoke.wait()
        assert not waiting.done()
        child.stop(force=True)
        assert (await waiting)[:3] == (137, None, True)
    grandchild, answer = sink.streams[1].split()
    assert answer == b"no"
    assert not is_alive(int(grandchild))


@pytest.mark.asyncio
async def test_a_child_has_its_grace_time_after_its_wrapper_has_died():
    inner = """
import signal, sys, time
signal.signal(2, lambda *_: (time.sleep(0.5), print("cleaned"), sys.exit()))
print("up", flush=True)
"""
    code = f"""
import os, signal, subprocess, sys
signal.signal(2, lambda *_: os._exit(9))
subprocess.Popen([sys.executable, "-S", "-c", {inner + IDLE!r}])
"""
    with open_spawner() as spawner:
        child, waiting = await started(spawner, code + IDLE, sink := Sink())
        child.stop(force=False)
        assert (await waiting)[:3] == (9, None, True)
    assert sink.streams[1].split() == [b"up", b"cleaned"]


@pytest.mark.asyncio
async def test_cancelling_the_wait_kills():
    with open_spawner() as spawner:
        _, waiting = await started(spawner, GRANDCHILD + IDLE, sink := Sink())
        waiting.cancel()
        await asyncio.wait([waiting])
        wait_until(lambda: not is_alive(int(sink.streams[1])), 10)


@pytest.mark.asyncio
async def test_spawns_leave_no_handles_behind_whether_they_work_or_not():
    def next_handles():
        events = [win32event.CreateEvent(None, True, False, None) for _ in range(200)]
        return max(map(int, events))

    async def spawn_both():
        await run(python(""))
        with pytest.raises(FileNotFoundError):
            await run(Command(["C:\\absent"], "C:\\", {}))

    await spawn_both()
    before = next_handles()
    for _ in range(8):
        await spawn_both()
    # Handles are numbered in fours and reused, so one leak a round would add 32.
    assert next_handles() - before < 32


def test_a_supervisor_killed_among_its_spawns_leaks_no_child():
    supervisor = f"""
import os, sys
from swaw_async.supervisor.process.base import Command
from swaw_async.supervisor.process.spawning import open_spawner
with open_spawner() as spawner:
    for _ in range(50):
        argv = [sys.executable, "-S", "-c", {IDLE!r}]
        spawner.spawn(Command(argv, os.getcwd(), os.environ), None)
        print(flush=True)
    input()
"""
    for delay in (0, 0.01, 0.03, 0.06):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([sys.executable, "-c", supervisor], **pipes) as process:
            assert process.stdout.readline(), process.stderr.read()
            time.sleep(delay)  # Moves the kill through the next spawn.
            assert children_of(process.pid)
            process.kill()
            wait_until(lambda pid=process.pid: not children_of(pid), 10)


def children_of(pid):
    return [child for child, parent in psutil._ppid_map().items() if parent == pid]
