"""Where nodes run, what they get, and how their data travels."""

import os
import subprocess
import sys

import psutil
import pytest

from tests.supervisor.executors.dask.clusters import can_hide, until_noted
from tests.support import finish, growing_limits, is_alive, states, wait_until

MIB = 1024 * 1024


def stdout_of(project, node_id):
    return project.call("runs", "logs", "last", node_id).out


def variables_of(project, node_id):
    return dict(line.split("=", 1) for line in stdout_of(project, node_id).splitlines())


def alone(seconds):
    """Shell code that fails if another node is in the same code."""
    return f'set -C; echo > "$NOTES/lock" && sleep {seconds} && rm "$NOTES/lock"'


def test_jobs_default_to_the_clusters_threads_and_all_are_used(project, dask):
    everyone = "; ".join(until_noted(number) for number in range(4))
    for number in range(4):
        project.sh(f"core/a/n{number}", f'touch "$NOTES/{number}"; {everyone}', timeout=30)
    assert set(states(project.tree("core/a/.tree", *dask)).values()) == {"succeeded"}
    assert project.events()[0]["jobs"] == 4


@pytest.mark.slow
def test_local_nodes_are_bounded_by_the_cpus_and_do_not_time_out_waiting(
    project, cluster, dask, monkeypatch
):
    monkeypatch.setattr("swaw_async.supervisor.executors.local.usable_cpus", lambda: 1)
    project.env["NOTES"] = str(cluster.notes)
    for seconds in growing_limits(1):
        cluster.clear_notes()
        project.sh("core/a/first", alone(2 * seconds), local=True)
        project.sh("core/a/second", alone(0), local=True, timeout=seconds)
        ended = states(project.tree("core/a/.tree", *dask))
        if ended["second"] != "failed/timeout":
            break
    assert set(ended.values()) == {"succeeded"}


@pytest.mark.slow
def test_resources_choose_the_worker_and_waiting_for_them_uses_no_timeout(project, cluster, dask):
    began, gpu = 'echo "$WORKER"; touch "$NOTES/held"; ', {"gpu": 1}
    project.sh("core/a/gate", until_noted("held"))
    for seconds in growing_limits(1):
        cluster.clear_notes()
        project.sh("core/a/first", began + alone(2 * seconds), resources=gpu)
        waits = {"timeout": seconds, "requires": "../gate"}
        project.sh("core/a/next", began + alone(0), resources=gpu, **waits)
        ended = states(project.tree("core/a/.tree", *dask))
        if ended["next"] != "failed/timeout":
            break
    assert set(ended.values()) == {"succeeded"}
    assert stdout_of(project, "core/a/first") == stdout_of(project, "core/a/next") == "gpu\n"


def test_a_worker_gets_its_own_environment_and_only_what_is_named(project, dask):
    project.exec(
        "core/a/env",
        "env",
        env={"MODE": "fast"},
        secrets=["TOKEN", "WORKERS_KEY"],
        cache={"env": ["CC", "FLAGS"]},
    )
    project.exec("core/a/other", "env")
    project.tree("core/a/.tree", *dask, env={"TOKEN": "s3cret", "PRIVATE": "x", "FLAGS": "-O2"})
    seen, other = variables_of(project, "core/a/env"), variables_of(project, "core/a/other")
    assert seen["WORKER"] in ("plain", "gpu")
    assert (seen["MODE"], seen["FLAGS"]) == ("fast", "-O2")
    assert seen["TOKEN"] == seen["WORKERS_KEY"] == other["WORKERS_KEY"] == "***"
    assert other["MAKEFLAGS"] == "k -j2"
    assert not {"PRIVATE", "P", "CC"} & seen.keys()
    assert not {"TOKEN", "FLAGS", "MODE"} & other.keys() and other["CC"] == "workers-cc"
    assert (seen["SWAW_RUN_ID"], seen["SWAW_NODE"]) == (project.run_ids()[-1], "core/a/env")
    assert not [name for name, value in seen.items() if str(project.root) in value]


def test_nodes_that_need_the_project_stay_here_and_others_cannot_mistake_it(project, dask):
    project.write("file", "the project's\n")
    project.exec("core/a/enters", "-C", ".", "cat", "file")
    project.sh("core/a/reads", 'cat "$SWAW_PROJECT_DIR/file"', sources=["file"])
    project.sh("core/a/collects", 'echo made > "$P/made"', outputs={"out": {"collect": "made"}})
    project.sh("core/a/says", 'cat "$SWAW_CALLER_DIR/file"', local=True)
    project.sh("core/a/hides", 'mkdir -p "$SWAW_PROJECT_DIR/build"')
    result = project.call("core/a/.tree", *dask)
    failed = [name for name, how in states(project.record()["nodes"]).items() if how != "succeeded"]
    assert failed == ["hides"]
    assert "set-local-in-flow-toml" in result.err
    notice = "core/a/collects (collect), core/a/enters (exec -C), core/a/reads (sources);"
    assert notice in result.err


def test_output_shows_while_the_node_runs_and_dask_adds_nothing_to_it(project, cluster, dask):
    project.sh("core/a", f'echo early; {until_noted("go")}; printf "%s" "$1"; exit 3')
    process = project.popen(*dask, "core/a", os.fsdecode(b"\xff late"))
    assert process.stdout.readline() == b"early\n"
    with cluster.client() as client:
        client.log_event("print", {"args": ["another user's task"]})
    (cluster.notes / "go").touch()
    result = finish(process)
    assert (result.code, result.stdout) == (3, b"\xff late")
    assert result.err == f"[RUN] {result.run_id}\n"


def test_a_release_is_fetched_once_and_again_only_if_it_is_damaged(project, cluster, dask):
    project.publish('#!/bin/sh\necho "$0"\n', module="acme/tools/once")
    project.skill("core/a", "acme/tools/once", "tool", resources={"gpu": 1})
    path = project.call(*dask, "core/a").out.strip()
    assert path.startswith(str(cluster.root))
    fetched = os.stat(path).st_ctime_ns
    assert project.call(*dask, "core/a").out.strip() == path
    assert os.stat(path).st_ctime_ns == fetched
    os.chmod(path, 0o755)
    with open(path, "w") as file:
        file.write('#!/bin/sh\necho "no"\n')
    assert project.call(*dask, "core/a").out.strip() == path
    assert cluster.attempt_directories() == []


def peak_memory(pid):
    with open(f"/proc/{pid}/status") as file:
        return next(int(line.split()[1]) for line in file if line.startswith("VmHWM")) * 1024


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_large_artifacts_and_output_do_not_become_memory(project, cluster, dask):
    size = 96 * MIB
    project.sh("core/a/start", f'echo > "$NOTES/started"; {until_noted("go")}')
    make = f"yes artifact | head -c {size} | tee big"
    project.sh("core/a/make", make, outputs={"big": "big"}, requires="../start")
    check = f'yes artifact | head -c {size} | cmp - "$SWAW_INPUT_BIG" && echo > "$NOTES/used"'
    inputs = {"big": {"from": "../make", "output": "big"}}
    project.sh("core/a/use", f"{check} && {until_noted('end')}", inputs=inputs)
    process = project.popen("core/a/.tree", *dask, "--output", "none")
    cluster.note("started")
    pids = [process.pid, cluster.scheduler.pid, *(one.pid for one in cluster.workers.values())]
    before = [peak_memory(pid) for pid in pids]
    (cluster.notes / "go").touch()
    cluster.note("used")
    growth = [peak_memory(pid) - old for pid, old in zip(pids, before, strict=True)]
    (cluster.notes / "end").touch()
    assert finish(process).code == 0
    assert max(growth) < size / 2, growth
    (log,) = project.runs.glob("*/*/*make.1.stdout")
    assert log.stat().st_size == size
    project.call("runs", "prune", "--keep", "0")


@pytest.mark.slow
def test_a_stuck_reader_pauses_the_module_and_does_not_hold_up_its_timeout(project, cluster, dask):
    for seconds in growing_limits(1):
        cluster.clear_notes()
        project.sh("core/a", 'echo $$ > "$NOTES/pid"; exec yes', timeout=seconds)
        process = project.popen(*dask, "core/a")
        if cluster.gets_note("pid", process):
            wait_until(lambda: not is_alive(int(*cluster.note("pid"))))
        result = finish(process)
        assert "timed out after" in result.err
        if len(result.stdout) > MIB:  # More than the pipe holds, so the reader was stuck.
            break
    assert len(result.stdout) < 16 * MIB


@pytest.mark.slow
def test_dask_local_is_private_and_ends_with_its_supervisor(project):
    notes = {"NOTES": str(project.root)}
    script = 'echo "$$ ${PRIVATE-unset}" > "$NOTES/seen"; exec sleep 60'
    project.sh("core/a/waits", script, env=notes, requires="../ends", resources={"gpu": 1})
    project.sh("core/a/ends")
    env = {"PRIVATE": "x", "DASK_DISTRIBUTED__WORKER__RESOURCES__GPU": "1"}
    env["TMPDIR"] = str(project.write("tmp/file", "").parent)
    process = project.popen("core/a/.tree", "--dask", "local", env=env)
    pid, private = project.wait_for("seen").split()
    assert private == "unset"
    family = psutil.Process(process.pid).children(recursive=True)
    assert int(pid) in [one.pid for one in family]
    sockets = [socket for one in family for socket in one.net_connections()]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    process.kill()
    wait_until(lambda: not any(is_alive(one.pid) for one in family))
    assert os.listdir(env["TMPDIR"]) == ["file"]
    assert states(project.settled()["nodes"])["waits"] == "failed/interrupted"

    project.sh("core/a/waits")
    resumed = project.call("runs", "resume", "last", "--no-dask", "--json")
    assert states(resumed.json["nodes"]) == {"ends": "succeeded/resumed", "waits": "succeeded"}
    assert project.events()[0]["call"]["dask"] is None


@pytest.mark.skipif(not can_hide(), reason="mount namespaces are not allowed here")
def test_the_workers_of_these_tests_cannot_see_the_datahome(project, dask):
    project.exec("core/a", "test", "-d", str(project.home))
    assert (project.call("core/a").code, project.call(*dask, "core/a").code) == (0, 1)


def test_a_local_run_does_not_import_dask(project):
    code = (
        "import sys; from swaw_async.client.entry import main; sys.argv[1:] = ['core/helloworld']\n"
        "assert main() == 0 and not {'dask', 'distributed'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=project.root, env=project.env, check=True)


@pytest.mark.slow
def test_a_run_through_the_api_leaves_the_garbage_collector_alone(project, dask):
    project.sh("core/a")
    code = """
import asyncio, atexit, gc, sys
import swaw_async
def settings():
    return gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), list(gc.callbacks)
before = settings()
# Registered first, this runs after any other exit handler.
atexit.register(lambda: print(settings() == before))
record = asyncio.run(swaw_async.open_home(sys.argv[1]).run("core/a", dask=sys.argv[2]))
assert record.nodes["core/a"].state == "succeeded"
"""
    command = [sys.executable, "-c", code, str(project.home), dask[1]]
    assert subprocess.check_output(command, env=project.env, text=True) == "True\n"


def test_instances_that_a_run_gains_get_their_items_and_are_gathered_on_workers(project, dask):
    split = "mkdir parts; echo ten > parts/10; echo nine > parts/9"
    project.sh("core/a/split", split, outputs={"parts": "parts"})
    each = {"from": "../split", "output": "parts", "files": "${n}"}
    work = 'echo "$n ${WORKER:+remote} $(cat "$SWAW_INPUT_ITEM")" > deep/out'
    project.sh("core/a/work", work, each=each, outputs={"out": "deep/out"})
    gather = 'test -n "$WORKER" && xargs cat < "$SWAW_INPUTS"'
    project.sh("core/a/all", gather, inputs={"parts": {"from": "../work", "output": "out"}})
    assert set(states(project.tree("core/a/.tree", *dask)).values()) == {"succeeded"}
    assert stdout_of(project, "core/a/all") == "9 remote nine\n10 remote ten\n"
