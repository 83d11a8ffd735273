"""Runs at the limits of size, descriptors and disk space."""

import asyncio
import cProfile
import gc
import os
import shutil
import subprocess
import threading

import psutil
import pytest

from swaw_async.home.maps.reader import SkillMaps
from swaw_async.planner.build import make_plan
from swaw_async.planner.plan import PlanRequest
from swaw_async.protocol.names import Target
from tests.support import states, wait_until


def trivial_nodes(project, count, **flow):
    with open(shutil.which("true"), "rb") as program:
        project.publish(program.read(), name="true")
    for number in range(count):
        project.skill(f"core/t/n{number}", "acme/tools/tool", "true", **flow)


def under(limit):
    return ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh"]


@pytest.mark.slow
def test_a_failed_head_blocks_a_long_chain_with_a_short_summary(either):
    either.sh("core/t/n0", "exit 1")
    for number in range(1, 5000):
        either.sh(f"core/t/n{number}", requires=f"../n{number - 1}")
    result = either.swaw("core/t/.tree")
    assert either.record()["counts"] == {"succeeded": 0, "failed": 1, "blocked": 4999, "skipped": 0}
    assert {node["blockedBy"] for node in either.record()["nodes"].values()} == {None, "core/t/n0"}
    assert result.code == 1 and len(result.err) < 600


def test_only_one_node_waits_for_descriptors_that_never_come(project):
    trivial_nodes(project, 3)
    code = """
import os, resource, sys
from swaw_async.client.entry import main
from swaw_async.supervisor.executors import interpreters, local
async def nap(seconds):
    print("waiting", flush=True)
    local._SPAWN_RETRY_SECONDS = dict.fromkeys(local._SPAWN_RETRY_SECONDS, 0)
def guard(*_):
    os.close(lowest_free := os.dup(0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free + 2, 1024))
def explain(*words, explain=interpreters.explain_spawn_error):
    local._SPAWN_RETRY_SECONDS = dict.fromkeys(local._SPAWN_RETRY_SECONDS, 30)
    return explain(*words)
local.anyio.sleep, local.LocalExecutor.guard = nap, guard
interpreters.explain_spawn_error = explain
sys.argv[1:] = ["core/t/.tree", "-j", "1"]
main()
"""
    here = {"cwd": project.root, "env": project.env, "capture_output": True, "text": True}
    result = subprocess.run(["python", "-c", code], **here)
    assert result.stdout == "waiting\n", result.stderr
    nodes = project.record()["nodes"].values()
    assert [node["reason"] for node in nodes] == ["spawn"] * 3
    assert "ulimit -n" in result.stderr


@pytest.mark.slow
def test_few_descriptors_lower_the_concurrency(either):
    trivial_nodes(either, 1900)
    for number in range(100):
        either.sh(f"core/t/chatty{number}", "echo out; echo err >&2; sleep 0.05")
    result = either.swaw("core/t/.tree", "-j", "500", prefix=under("-n 128"))
    assert either.record()["counts"]["succeeded"] == 2000
    assert "concurrency is lowered from 500" in result.err


def assert_stopped_for_space(result, says):
    assert result.code == 1
    assert f"{says}; free some space" in result.err.partition("[ERROR] cannot write")[2]


def test_a_log_that_cannot_be_written_stops_the_run(either):
    either.sh("core/t/a", "seq 100000", cleanup="../down")
    either.sh("core/t/b", 'touch "$P/started"')
    either.sh("core/t/down", 'touch "$P/started"')
    assert_stopped_for_space(
        either.swaw("core/t/.tree", "-j1", prefix=under("-f 64")), "File too large"
    )
    assert not (either.root / "started").exists()
    assert states(either.record()["nodes"])["a"] == "failed/cancelled"


def test_nothing_starts_once_the_journal_cannot_be_written(project):
    project.sh(
        "core/t/n", 'echo "$SWAW_ATTEMPT" >> "$P/attempts"; exit 1', retries=500, retry_delay=0
    )
    assert_stopped_for_space(project.swaw("core/t/.tree", prefix=under("-f 8")), "File too large")
    journalled = [event for event in project.events() if event["event"] == "node-started"]
    assert 0 < len(project.lines("attempts")) == len(journalled)
    assert "cannot write" in project.call("runs", "show", "last").out


@pytest.fixture
def small_disk(either):
    either.runs.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", either.runs]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    yield either
    subprocess.run(["umount", "--lazy", either.runs], check=True)


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_leaves_it_resumable(small_disk):
    project = small_disk
    earlier = project.swaw("core/helloworld").run_id
    project.sh("core/t/a", 'echo ran >> "$P/a"')
    # The ballast is four times the size of the disk, and harmless should it land elsewhere.
    project.sh(
        "core/t/b",
        '[ -e "$P/freed" ] || head -c 1048576 /dev/zero > "$SWAW_RUN_DIR/../ballast"; echo',
        requires="../a",
    )
    project.sh("core/t/c", 'touch "$P/started"', requires="../b")
    assert_stopped_for_space(project.swaw("core/t/.tree"), "No space left on device")
    assert not (project.root / "started").exists()
    assert project.swaw("runs", "logs", earlier).out == "Hello, World!\n"
    assert project.call("runs", "show", "last", "--json").json["result"]["state"] == "failed"
    full = project.swaw("core/helloworld")
    assert full.code == 1 and "No space left" in full.err and len(project.run_ids()) == 3
    (project.runs / "ballast").unlink()
    project.write("freed", "")
    assert project.swaw("runs", "resume", "last").code == 0
    assert project.lines("a") == ["ran"]


@pytest.mark.slow
def test_a_run_of_10000_nodes_leaks_nothing(project):
    trivial_nodes(project, 10_000)
    us = psutil.Process()

    async def run():
        gc.collect()  # What earlier tests left behind must not close during the Run.
        descriptors, children = set(os.listdir("/dev/fd")), set(us.children())
        record = await project.open().run("core/t/.tree", jobs=4)
        assert record.counts["succeeded"] == 10_000
        assert set(os.listdir("/dev/fd")) == descriptors
        assert set(us.children()) <= children  # Popen may reap an earlier test's child.

    threads = set(threading.enumerate())
    asyncio.run(run())
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_planning_a_fan_takes_a_linear_number_of_calls(project):
    def calls(width):
        names = [f"core/t{width}/middle/n{number}" for number in range(width)]
        project.sh(f"core/t{width}/last", requires=names)
        for name in names:
            project.sh(name, requires="core/helloworld")
        request = PlanRequest(Target(f"core/t{width}", "tree"), project.caller())
        with cProfile.Profile() as profile:
            make_plan(SkillMaps(project.open().layout), request)
        return sum(entry.callcount for entry in profile.getstats())

    calls(1)  # The first plan also builds the validators.
    assert calls(1000) < 10.5 * calls(100)
