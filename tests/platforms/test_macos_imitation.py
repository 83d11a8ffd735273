"""What macOS is known to do otherwise, imitated on this system. This is no test of macOS."""

import errno
import fcntl
import os
import shutil
import signal

import pytest

from swaw_async.home import reading
from tests.support import finish, is_alive, states, wait_until
from tests.support.imitation import WITHOUT_PROC, imitating

LEAVES_ONE = 'sleep 300 > /dev/null 2>&1 & echo $! > "$P/left"; echo $$ > "$P/pid"'


def test_a_run_needs_neither_ps_nor_proc_to_end_what_a_node_left(project):
    project.exec("core/t", "bash", "-c", f"set -m; {LEAVES_ONE}")
    assert project.swaw("core/t", env=imitating(project, WITHOUT_PROC)).code == 0
    assert not is_alive(int(project.wait_for("left")))


def test_nor_does_the_guardian(project):
    project.exec("core/t", "bash", "-c", f"set -m; {LEAVES_ONE}; wait")
    supervisor = project.popen("core/t", env=imitating(project, WITHOUT_PROC))
    pids = [int(project.wait_for(name)) for name in ("pid", "left")]
    supervisor.send_signal(signal.SIGKILL)
    assert finish(supervisor).code == -signal.SIGKILL
    wait_until(lambda: not any(map(is_alive, pids)))


def test_what_finder_leaves_in_a_release_does_not_stop_its_skills(project):
    release = project.publish("#!/bin/sh\necho hello\n")
    project.skill("core/t", "acme/tools/tool", "tool")
    for name in (".DS_Store", "._tool"):
        (release / name).write_bytes(b"\0\0\0\1Bud1")
    assert project.call("core/t").out == "hello\n"
    (release / ".other").touch()
    project.refused("core/t", code="damaged-release", says="only its executable")


@pytest.mark.parametrize("is_supported", [True, False])
def test_records_are_synced_through_the_drives_cache(project, monkeypatch, is_supported):
    synced = {"full": [], "plain": []}
    control = fcntl.fcntl

    def note(how, descriptor):
        synced[how].append(os.path.basename(os.readlink(f"/proc/self/fd/{descriptor}")))

    def control_with_full_sync(descriptor, command, *rest):
        if command != -51:
            return control(descriptor, command, *rest)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "as on a network volume")
        return note("full", descriptor)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", -51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control_with_full_sync)
    monkeypatch.setattr(os, "fsync", lambda descriptor: note("plain", descriptor))
    project.sh("core/t/a")
    run_id = project.call("core/t/.tree").run_id
    used, unused = ("full", "plain") if is_supported else ("plain", "full")
    assert {"plan.json", "events.jsonl", run_id} <= set(synced[used])
    assert synced[unused] == []


def test_the_check_of_letter_case_lists_a_directory_once(project, monkeypatch):
    for number in range(30):
        project.sh(f"core/many/n{number}")
    project.sh("core/t", requires=[f"core/many/n{number}" for number in range(30)])
    listed, listdir = [], os.listdir
    monkeypatch.setattr(reading, "MAY_IGNORE_CASE", True)
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    assert project.call("core/t/.plan").code == 0
    assert listed.count(str(project.map / "core/many")) == 1


def test_dyld_variables_pass_a_shell_that_drops_them(project):
    real = shutil.which("sh")
    dropping = f'#!{real}\nunset DYLD_LIBRARY_PATH DYLD_OWN\nexec {real} "$@"\n'
    project.write("bin/sh", dropping).chmod(0o755)
    shown = 'env | grep DYLD | sort; echo "$0 $1"'
    project.write("swaw.toml", f"[tasks.show]\nenv.DYLD_OWN = 'own'\nrun = '{shown}'")
    project.exec("core/direct", "env")
    value = "/a b/$(lib):'x'"
    env = {"DYLD_LIBRARY_PATH": value, "PATH": f"{project.root / 'bin'}:{project.env['PATH']}"}
    for more in ({}, {"odd.name": "1"}):
        lines = project.call("show", "--", "word", env=env | more).out.splitlines()
        assert lines == [f"DYLD_LIBRARY_PATH={value}", "DYLD_OWN=own", "show word"]
        lines = project.call("core/direct", env=env | more).out.splitlines()
        assert [one for one in lines if "DYLD" in one] == [f"DYLD_LIBRARY_PATH={value}"]
    assert states(project.tree("core/direct/.tree", env=env)) == {"direct": "succeeded"}
