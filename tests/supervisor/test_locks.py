"""Locks across Runs."""

import os
import signal

import psutil
import pytest

from tests.support import finish, is_alive, states, wait_until

HOLD = """name=${SWAW_NODE##*/}; echo "start $name" >> "$P/trace"; echo $$ > "$P/$name.pid"
until [ -e "$P/go" ]; do sleep 0.02; done; echo "end $name" >> "$P/trace"
"""
ALONE = 'mkdir "$P/inside" && sleep 0.02 && rmdir "$P/inside"'


def waiting_line(process):
    return next(line for line in process.stderr if line.startswith(b"[WAITING]")).decode()


@pytest.mark.slow
def test_a_waiting_node_holds_no_slot_and_names_the_holder(either):
    either.sh("core/first", HOLD, locks=["prod"])
    either.sh("core/t/a", HOLD, locks="prod")
    either.sh("core/t/b", 'echo > "$P/other"')
    first = either.popen("core/first")
    either.wait_for("first.pid")
    second = either.popen("core/t/.tree", "-j", 1)
    assert f"core/first has it, in Run {either.run_ids()[0]}" in waiting_line(second)
    either.wait_for("other")
    either.write("go", "")
    assert finish(first).code == finish(second).code == 0
    assert either.lines("trace") == ["start first", "end first", "start a", "end a"]


@pytest.mark.slow
def test_two_locks_in_either_order_admit_one_node_at_a_time(project):
    for number in range(4):
        project.sh(f"core/t/n{number}", ALONE, locks=["a", "b"] if number % 2 else ["b", "a"])
    processes = [project.popen("core/t/.tree", "-j", 4) for _ in range(3)]
    assert [finish(one).code for one in processes] == [0, 0, 0]


def test_a_kill_frees_the_lock_only_once_the_holder_is_dead(project):
    project.sh("core/first", HOLD, locks=["prod"])
    project.sh("core/second", locks=["prod"])
    first = project.popen("core/first")
    holder = int(project.wait_for("first.pid"))
    (guardian,) = (one for one in psutil.Process(first.pid).children() if one.pid != holder)
    # A guardian that is slow to kill. It first gets the time to take the lock over.
    wait_until(lambda: any("claims" in one.path for one in guardian.open_files()))
    guardian.suspend()
    first.kill()
    first.wait()
    second = project.popen("core/second")
    assert "core/first has it" in waiting_line(second) and is_alive(holder)
    os.kill(guardian.pid, signal.SIGCONT)
    assert finish(second).code == 0 and not is_alive(holder)


def test_the_next_holder_meets_no_process_of_the_last(project):
    leave_one = f"""import subprocess
child = subprocess.Popen(["sleep", "60"], process_group=0)
open("{project.root}/left.pid", "w").write(str(child.pid))"""
    project.python("core/first", leave_one, locks=["prod"])
    is_gone = '! ps -o stat= -p "$(cat "$P/left.pid")" | grep -v Z'
    project.sh("core/second", is_gone, locks=["prod"], requires="../first")
    assert project.call("core/second/.tree").code == 0


@pytest.mark.slow
def test_a_cancelled_waiter_never_starts(project):
    project.sh("core/first", HOLD, locks=["prod"])
    project.sh("core/second", HOLD, locks=["prod"])
    project.popen("core/first")
    project.wait_for("first.pid")
    second = project.popen("core/second/.tree")
    waiting_line(second)
    assert "core/second (needs the lock prod" in project.call("runs", "show", "last").out
    second.send_signal(signal.SIGINT)
    assert finish(second).code == 130
    assert states(project.record()["nodes"]) == {"second": "skipped/cancelled"}


@pytest.mark.slow
def test_a_nested_call_shares_the_lock_one_node_at_a_time(either):
    either.sh("core/outer", "swaw core/middle", locks=["prod"])
    either.sh("core/middle", "swaw core/inner/.tree -j 2")
    either.flow("core/inner", locks=["prod"])
    for name in "ab":
        either.sh(f"core/inner/{name}", ALONE)
    assert either.swaw("core/outer").code == 0


@pytest.mark.slow
def test_of_two_nested_calls_that_wait_for_each_other_one_fails(project):
    for own, other in ("ab", "ba"):
        project.sh(f"core/outer-{own}", f"{HOLD}swaw core/{other}", locks=[own])
        project.sh(f"core/{own}", locks=[own])
    processes = [project.popen(f"core/outer-{name}") for name in "ab"]
    wait_until(lambda: len(project.lines("trace")) == 2)
    project.write("go", "")
    passed, failed = sorted(map(finish, processes), key=lambda result: result.code)
    assert (passed.code, failed.code) == (0, 1) and "cannot end first" in failed.err


def test_a_service_lets_the_node_go_first_that_its_dependent_needs(project):
    project.sh("core/db", "echo up; exec sleep 60", ready={"log": "up"}, locks=["db"])
    project.sh("core/prepare")
    project.sh("core/other", locks=["db"], requires="../prepare")
    project.sh("core/last", requires=["../db", "../other"])
    assert project.call("core/last/.tree", "-j", 4).code == 0


def test_a_service_has_its_lock_until_it_stops_and_shares_it_with_its_dependents(project):
    serve = 'trap "rmdir $P/up; exit" TERM; mkdir "$P/up"; echo up; while :; do sleep 0.02; done'
    project.flow("core/t", locks=["port"])
    for name in "ab":
        project.sh(f"core/t/db-{name}", "set -e; " + serve, ready={"log": "up"})
        project.sh(f"core/t/test-{name}", ALONE, requires=f"../db-{name}")
    assert project.call("core/t/.tree", "-j", 4).code == 0
    project.sh("core/t/both", requires=["../db-a", "../db-b"])
    assert "failed/deadlock" in states(project.tree("core/t/both/.tree")).values()
