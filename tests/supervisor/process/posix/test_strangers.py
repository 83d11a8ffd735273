"""No signal reaches a process that merely has the number of one of ours, and ours still die.

Each test runs again as a script in a new PID namespace, where it can choose the next pid.
"""

import asyncio
import contextlib
import functools
import inspect
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from swaw_async.supervisor.process.base import Command
from swaw_async.supervisor.process.posix import guardian, spawner, starter, watchers
from swaw_async.supervisor.process.spawning import open_spawner
from swaw_async.system.processes import sessions, table
from tests.support import REPOSITORY, is_alive, wait_until

NAMESPACES = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
LAST_PID = "/proc/sys/kernel/ns_last_pid"
SYSTEMS = ["linux", "no-pidfd", "no-waitid"]
# It leaves a process in a group of its own, with neither of the marks of a module.
LEAVE_UNMARKED = "sleep 0.05; set -m; env -i sleep 300 > /dev/null & echo $! > left"


@functools.cache
def can_choose_pids():
    probe = [*NAMESPACES, "sh", "-c", f"echo 500 > {LAST_PID}"]
    return sys.platform == "linux" and not subprocess.run(probe, capture_output=True).returncode


def in_own_namespace(test):
    def outside(tmp_path, **arguments):
        if not can_choose_pids():
            pytest.skip("this user cannot make a PID namespace and choose its pids")
        script = [sys.executable, __file__, test.__name__, json.dumps(arguments)]
        init = ["bash", "-c", '"$@"; exit', "bash"]  # It reaps the orphans.
        environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
        command = [*NAMESPACES, *init, *script]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=150)

    names = ["tmp_path", *inspect.signature(test).parameters]
    outside.__signature__ = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    )
    outside.inside = test
    return outside


def imitate(system):
    if system != "linux":
        del os.pidfd_open
        spawner.best_starter = starter.Starter
        spawner.best_watcher = watchers.PortableWatcher
    if system == "no-waitid":
        del os.waitid


class Stranger:
    """A process in a new session, which gets the wanted number if that is free."""

    def __init__(self, number, *, keeps_leader=True):
        time.sleep(0.02)  # Start times are recorded in hundredths of a second.
        Path(LAST_PID).write_text(str(number - 1))
        script = "exec cat" if keeps_leader else "exec 3<&0; cat <&3 &"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._process = subprocess.Popen(["sh", "-c", script], start_new_session=True, **pipes)
        self.number = self._process.pid
        if not keeps_leader:
            self._process.wait()

    def answers(self):
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(b"?")
        return self._process.stdout.read(1) == b"?"


def start(opened, script, name="leader"):
    """The child and its pid. The event loop does not run meanwhile."""
    argv = ["/bin/bash", "-c", f"echo $$ > {name}; {script}"]
    environment = {"PATH": os.environ["PATH"], "SWAW_LOG": name}
    return opened.spawn(Command(argv, os.getcwd(), environment), None), pid_in(name)


def pid_in(name):
    file = Path(name)
    return int(wait_until(lambda: file.exists() and file.read_text()))


def reap_as_the_embedding_program(pid):
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)


def wait_until_reaped(pid):
    wait_until(lambda: not os.path.exists(f"/proc/{pid}"))


@pytest.mark.parametrize("system", SYSTEMS)
@in_own_namespace
async def test_the_end_of_a_run_spares_whoever_asks_for_an_ended_leaders_number(system):
    imitate(system)
    spawner._REVIEW_SECONDS = 300
    with open_spawner() as opened:
        child, leader = start(opened, "exit 7")
        assert (await child.wait())[:3] == (7, None, False)
        assert (await start(opened, "kill -9 $$", "other")[0].wait())[:3] == (137, 9, False)
        stranger = Stranger(leader)
    assert stranger.answers() and stranger.number != leader
    assert not psutil.pid_exists(leader)


@pytest.mark.parametrize("system", ["no-pidfd", "no-waitid"])
@in_own_namespace
async def test_a_watching_thread_leaves_the_number_taken_until_the_group_is_killed(system):
    imitate(system)
    with open_spawner() as opened:
        child, leader = start(opened, ":")
        wait_until(lambda: threading.active_count() == 1)
        stranger = Stranger(leader)
        await child.wait()
        assert stranger.answers()


@pytest.mark.slow
@pytest.mark.parametrize("keeps_leader", [True, False])
@pytest.mark.parametrize("moment", ["before the exit is seen", "before a review", "at the end"])
@in_own_namespace
async def test_a_number_that_the_embedding_program_frees_is_spared(moment, keeps_leader):
    with open_spawner() as opened:
        child, leader = start(opened, ":")
        if moment != "before the exit is seen":
            await child.wait()
        reap_as_the_embedding_program(leader)
        stranger = Stranger(leader, keeps_leader=keeps_leader)
        assert stranger.number == leader
        if moment == "before the exit is seen":
            child.stop(force=True)
            await child.wait()
        elif moment == "before a review":
            await asyncio.sleep(2 * spawner._REVIEW_SECONDS)
    assert stranger.answers()


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("sigchld", ["default", pytest.param("ignored", marks=pytest.mark.slow)])
@in_own_namespace
async def test_a_group_dies_with_its_node_and_a_session_with_its_run(system, sigchld):
    imitate(system)
    with open_spawner() as opened:
        if sigchld == "ignored":
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        child, _ = start(opened, "sleep 300 & echo $! > same; set -m; sleep 300 & echo $! > other")
        await child.wait()
        wait_until_reaped(pid_in("same"))
        await asyncio.sleep(2 * spawner._REVIEW_SECONDS)
        assert is_alive(pid_in("other"))
    assert not is_alive(pid_in("other"))


@in_own_namespace
async def test_a_module_that_cannot_be_watched_dies_with_its_run():
    def start_no_thread(_):
        pid_in("leader")
        raise RuntimeError("can't start new thread")

    imitate("no-pidfd")
    threading.Thread.start = start_no_thread
    with open_spawner() as opened:
        psutil.Process().children()[0].suspend()  # The guardian must not do the spawner's work.
        with pytest.raises(RuntimeError):
            start(opened, "exec sleep 300")
    assert not psutil.pid_exists(pid_in("leader"))


@in_own_namespace
async def test_a_spawn_succeeds_if_the_guardian_is_lost_after_the_module_has_started():
    def refuse_to_start(*arguments, **options):
        raise BlockingIOError

    def start_and_lose_guardian(*arguments):
        leader = starter.Starter().start(*arguments)
        its_guardian.kill()
        wait_until(lambda: not is_alive(its_guardian.pid))
        subprocess.Popen = refuse_to_start
        return leader

    popen = subprocess.Popen
    with open_spawner() as opened:
        (its_guardian,) = psutil.Process().children()
        opened._starter.start = start_and_lose_guardian
        _, leader = start(opened, "exec sleep 300")
        subprocess.Popen = popen
    assert not psutil.pid_exists(leader)


@in_own_namespace
async def test_a_member_that_is_replaced_just_before_the_signal_is_spared():
    strangers = []
    kill = os.kill

    def replace_member_and(send, *arguments):
        if not strangers:
            kill(member, signal.SIGKILL)
            wait_until_reaped(member)
            strangers.append(Stranger(member))
        send(*arguments)

    with open_spawner() as opened:
        await start(opened, LEAVE_UNMARKED)[0].wait()
        member = pid_in("left")
        os.kill = functools.partial(replace_member_and, kill)
        signal.pidfd_send_signal = functools.partial(replace_member_and, signal.pidfd_send_signal)
    assert strangers[0].number == member and strangers[0].answers()


@pytest.mark.parametrize("free", [0, 1])
@in_own_namespace
async def test_a_stop_needs_no_spare_descriptor(free):
    with open_spawner() as opened:
        child, _ = start(opened, "exec sleep 300")
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        taken = []
        with contextlib.suppress(OSError):
            while True:
                taken.append(os.dup(2))
        for descriptor in taken[:free]:
            os.close(descriptor)
        child.stop(force=False)
        assert (await child.wait())[:3] == (143, 15, True)


@in_own_namespace
@pytest.mark.slow
@pytest.mark.slow
async def test_neither_zombies_nor_descriptors_pile_up():
    us = psutil.Process()
    descriptors = us.num_fds()
    spawner._REVIEW_SECONDS = 300
    with open_spawner() as opened:
        for _ in range(150):
            await opened.spawn(Command(["/bin/true"], "/", {}), None).wait()
            assert len(us.children()) <= 64
        waiting = asyncio.create_task(start(opened, "exec sleep 300")[0].wait())
        await asyncio.sleep(0)
        waiting.cancel()
        await asyncio.wait([waiting])
    assert (us.children(), us.num_fds()) == ([], descriptors)


@in_own_namespace
async def test_the_guardian_is_told_of_an_empty_session_while_its_number_is_taken():
    was_taken = asyncio.Queue()
    forget = guardian.Guardian.forget

    def forget_and_look(self, emptied):
        forget(self, emptied)
        if emptied:
            was_taken.put_nowait(psutil.pid_exists(leader))

    guardian.Guardian.forget = forget_and_look
    with open_spawner() as opened:
        child, leader = start(opened, ":")
        await child.wait()
        assert await was_taken.get()
        assert not psutil.pid_exists(leader)


@in_own_namespace
async def test_the_systems_sessions_and_our_own_are_never_signalled():
    in_session_0 = subprocess.Popen(["sleep", "300"])
    os.setsid()
    in_our_session = subprocess.Popen(["sleep", "300"])
    now = table.clock_ticks()
    claimed = [sessions.OwnedSession(number, now) for number in (0, 1, os.getsid(0))]
    assert [os.getsid(one.pid) for one in (in_session_0, in_our_session)] == [0, os.getpid()]
    assert not sessions.signal_sessions(claimed, 0)


def run_supervisor_until_it_dies(supervise):
    """Returns its guardian, which is suspended and has yet to notice the death."""

    async def supervise_and_die():
        with open_spawner() as opened:
            (its_guardian,) = psutil.Process().children()
            its_guardian.suspend()
            Path("guardian").write_text(str(its_guardian.pid))
            await supervise(opened)
            os._exit(0)

    if not (pid := os.fork()):
        asyncio.run(supervise_and_die())
    assert os.waitpid(pid, 0)[1] == 0
    return psutil.Process(pid_in("guardian"))


@pytest.mark.parametrize("keeps_leader", [True, False])
@in_own_namespace
def test_a_late_guardian_tells_its_sessions_from_later_ones(keeps_leader):
    async def supervise(opened):
        await start(opened, ":", "emptied")[0].wait()
        await start(opened, LEAVE_UNMARKED, "ended")[0].wait()
        start(opened, "exec env -i sleep 300 > /dev/null", "running")
        start(opened, "until [ -e go ]; do sleep 0.01; done; sleep 300 & echo $! > late", "last")

    its_guardian = run_supervisor_until_it_dies(supervise)
    Path("go").touch()
    for name in ("emptied", "ended", "last"):
        wait_until_reaped(pid_in(name))
    stranger = Stranger(pid_in("emptied"), keeps_leader=keeps_leader)
    its_guardian.resume()
    wait_until_reaped(its_guardian.pid)
    assert stranger.number == pid_in("emptied") and stranger.answers()
    assert not any(is_alive(pid_in(name)) for name in ("left", "running", "late"))


@pytest.mark.slow
@in_own_namespace
def test_a_process_that_will_not_die_neither_keeps_the_guardian_nor_endangers_others():
    # The guardian's signals to one process have no effect, as if it were stuck in the kernel.
    guardian._START = f"""
import os, signal
del os.pidfd_open
def kill(pid, number, kill=os.kill):
    if pid != int(open({os.path.abspath("stuck")!r}).read()):
        kill(pid, number)
os.kill = kill
{guardian._START}"""

    async def supervise(opened):
        start(opened, "exec sleep 300", "stuck")
        start(opened, "exec sleep 300", "mortal")

    its_guardian = run_supervisor_until_it_dies(supervise)
    its_guardian.resume()
    wait_until_reaped(pid_in("mortal"))
    stranger = Stranger(pid_in("mortal"))
    wait_until(lambda: not is_alive(its_guardian.pid), 30)
    assert stranger.number == pid_in("mortal") and stranger.answers()


if __name__ == "__main__":
    assert os.getppid() == 1, "this script is only for a PID namespace of its own"
    if coroutine := globals()[sys.argv[1]].inside(**json.loads(sys.argv[2])):
        asyncio.run(coroutine)
