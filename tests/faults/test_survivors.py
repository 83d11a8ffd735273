"""Modules that outlive both their supervisor and its guardian, and Runs that lose their files."""

import os
import shutil
import signal
import subprocess

import psutil
import pytest

from swaw_async.system.processes.table import clock_ticks
from tests.support import finish, is_alive, wait_until
from tests.support.imitation import WITHOUT_PROC, imitating

LONG = '[ -e "$P/pid" ] && exit; echo $$ > "$P/pid"; exec sleep 300'
# This says whether the first copy was still alive when a later one began.
CHECKED = f'ps -o stat= -p "$(cat "$P/pid")" | grep -v Z > "$P/met"; {LONG}'


def notes_of(project):
    return list((project.home / "admin" / ".work" / "leftovers").iterdir())


def kill_supervisor_and_guardian(module):
    supervisor = psutil.Process(module).parent()
    (guardian,) = [one for one in supervisor.children() if "guardian" in " ".join(one.cmdline())]
    supervisor.suspend()  # Or it would replace its guardian.
    for process in (guardian, supervisor):
        process.kill()
        wait_until(lambda pid=process.pid: not is_alive(pid))


@pytest.fixture
def orphan_of():
    """Starts `core/t`, and gives the pid of its module once nobody looks after that."""
    made = []

    def make(project, env=None):
        project.popen("core/t/.tree", env=env)
        made.append(psutil.Process(module := int(project.wait_for("pid"))))
        wait_until(lambda: f"+ {module} " in notes_of(project)[0].read_text())
        kill_supervisor_and_guardian(module)
        killed_at = clock_ticks()
        wait_until(lambda: clock_ticks() > killed_at)  # Whatever starts now is known to be later.
        assert is_alive(module)
        return module

    yield make
    for process in filter(psutil.Process.is_running, made):
        process.kill()


@pytest.mark.slow
def test_a_resume_ends_the_first_copy_before_it_starts_another(either, orphan_of):
    either.sh("core/t", CHECKED)
    module = orphan_of(either)
    assert either.swaw("runs", "resume", "last").code == 0
    assert (is_alive(module), either.lines("met")) == (False, [])


@pytest.mark.slow
@pytest.mark.parametrize("words", ["runs list", "runs prune --keep 0", "core/helloworld"])
@pytest.mark.parametrize("system", ["", WITHOUT_PROC], ids=["linux", "psutil"])
def test_the_next_command_ends_it(project, orphan_of, words, system):
    project.sh("core/t", LONG)
    env = imitating(project, system)
    module = orphan_of(project, env)
    assert project.swaw(*words.split(), env=env).code == 0
    assert not is_alive(module)
    assert notes_of(project) == []


@pytest.mark.slow
def test_whoever_waits_for_its_lock_ends_it_first(project):
    project.sh("core/t", LONG, locks="db")
    project.sh("core/waiter", CHECKED, locks="db")
    project.popen("core/t")
    module = int(project.wait_for("pid"))
    waiter = project.popen("core/waiter")
    wait_until(lambda: len(project.run_ids()) == 2 and project.call("runs", "list").code == 0)
    wait_until(lambda: "waiting " in project.call("runs", "show", "last").out)
    kill_supervisor_and_guardian(module)
    assert finish(waiter).code == 0
    assert (is_alive(module), project.lines("met")) == (False, [])


def _point_notes_at(project, module, other):
    (notes,) = notes_of(project)
    os.kill(module, signal.SIGKILL)
    notes.write_text(notes.read_text().replace(f"+ {module} ", f"+ {other} "))


@pytest.mark.slow
def test_a_later_process_with_the_same_number_is_spared(project, orphan_of):
    project.sh("core/t", LONG)
    module = orphan_of(project)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        _point_notes_at(project, module, stranger.pid)
        assert project.call("runs", "resume", "last").code == 0
        assert stranger.poll() is None


@pytest.mark.slow
def test_a_process_without_proof_is_spared_and_stops_a_resume(project, orphan_of):
    project.sh("core/t", LONG)
    module = orphan_of(project)
    # A session whose leader has gone could be the module's, or a later one of its number.
    options = {"stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(["sh", "-c", "sleep 300 > /dev/null & echo $!"], **options) as leader:
        member = int(leader.stdout.read())
    try:
        _point_notes_at(project, module, leader.pid)
        error = project.call("runs", "resume", "last", "--json").json["error"]
        assert (error["code"], len(project.run_ids())) == ("still-running", 1)
        assert f"({member})" in error["message"]
        assert f"may still have processes ({member})" in project.call("core/helloworld").err
        assert is_alive(member)
    finally:
        os.kill(member, signal.SIGKILL)
    wait_until(lambda: not is_alive(member))
    assert project.call("runs", "resume", project.run_ids()[0]).code == 0


def test_a_run_whose_directory_is_removed_is_cancelled(either):
    either.sh("core/t", LONG)
    call = either.popen("core/t/.tree")
    module = int(either.wait_for("pid"))
    shutil.rmtree(either.runs)
    result = finish(call)
    assert (result.code, is_alive(module), either.run_ids()) == (1, False, [])
    assert "directory was removed" in result.err
    assert "Resume with" not in result.err
