"""Nothing outlives a stop or a death, and nothing runs twice."""

import asyncio
import io
import logging
import signal

import distributed.metrics
import pytest

from swaw_async.protocol.caller import Caller
from swaw_async.supervisor.executors.dask.connection import connect
from tests.supervisor.executors.dask.clusters import can_hide
from tests.support import finish, growing_limits, is_alive, states, wait_until

# The second child is in a process group of its own, and the whole tree ignores TERM.
TREE = (
    'trap "" TERM; sleep 60 & one=$!; timeout 60 sh -c "trap \'\' TERM; sleep 60" &\n'
    'echo "$$ $one $!" > "$NOTES/pids"; wait'
)


def living(pids):
    return [pid for pid in pids if is_alive(int(pid))]


def test_a_timeout_kills_the_remote_tree_and_keeps_its_files(project, cluster, dask):
    for seconds in growing_limits(0.5):
        project.sh("core/a/tree", f"echo so far > partial; {TREE}", timeout=seconds)
        nodes = project.tree("core/a/.tree", *dask, "--grace", "0.1")
        assert states(nodes) == {"tree": "failed/timeout"}
        if cluster.has_note("pids"):
            break
    assert living(cluster.note("pids")) == []
    assert list(project.runs.glob("*/core/a/tree/partial"))


@pytest.mark.asyncio
async def test_a_cancel_kills_the_tree_drops_the_queue_and_cleans_up(project, cluster):
    project.sh("core/a/tree", TREE, resources={"gpu": 1}, cleanup="../down")
    project.sh("core/a/down", 'echo > "$NOTES/cleaned"')
    project.sh("core/a/gate", 'until [ -s "$NOTES/pids" ]; do sleep 0.02; done')
    project.sh("core/a/queued", 'touch "$NOTES/ran"', resources={"gpu": 1}, requires="../gate")
    home = project.open()
    async with home.start(await home.plan("core/a/.tree"), dask=cluster.address, grace=0.3) as run:
        async for event in run.events():
            if event.get("node") == "core/a/queued" and event["event"] == "node-started":
                await asyncio.sleep(0)
                run.cancel()
    assert states(project.record()["nodes"]) == {
        **dict.fromkeys(("tree", "queued"), "failed/cancelled"),
        **dict.fromkeys(("gate", "down"), "succeeded"),
    }
    assert living(cluster.note("pids")) == []
    assert {file.name for file in cluster.notes.iterdir()} == {"pids", "cleaned"}


def test_a_cancel_gives_the_grace_time_and_keeps_the_last_words(project, cluster, dask):
    script = 'trap "echo bye; exit" TERM; echo > "$NOTES/ready"; while :; do sleep 0.02; done'
    project.sh("core/a/polite", script)
    process = project.popen("core/a/.tree", *dask, "--grace", "1h")
    cluster.note("ready")
    process.terminate()
    assert finish(process).code == 143
    assert states(project.record()["nodes"]) == {"polite": "failed/cancelled"}
    assert project.call("runs", "logs", "last", "core/a/polite").out == "bye\n"


def test_the_supervisors_death_kills_the_remote_tree(project, cluster, dask):
    project.sh("core/a/tree", TREE)
    process = project.popen("core/a/.tree", *dask)
    pids = cluster.note("pids")
    assert living(pids) == pids
    process.kill()
    wait_until(lambda: not living(pids) and not cluster.attempt_directories(), 20)
    assert states(project.settled()["nodes"]) == {"tree": "failed/interrupted"}


@pytest.mark.slow
@pytest.mark.skipif(not can_hide(), reason="mount namespaces are not allowed here")
def test_a_worker_dies_then_the_scheduler_and_a_resume_finishes(project, cluster, new_cluster):
    doomed = new_cluster()
    doomed.add_worker("one", threads=2)
    doomed.add_worker("two", threads=2)
    began = f'[ ! -e "{project.home}" ] || exit 9; echo "$SWAW_NODE" >> "$NOTES/starts"\n'
    first = {"word": {"from": "../first", "output": "word"}}
    project.sh("core/a/first", began + "echo made > word", outputs={"word": "word"})
    # Four nodes fill both workers. Each lingers in its first attempt on the first cluster.
    holds = (
        'cp "$SWAW_INPUT_WORD" word; [ "$SWAW_ATTEMPT" = 1 ] && [ ! -e "$NOTES/fixed" ] || exit 0\n'
        'sleep 60 & echo "$WORKER $$ $!" > "$NOTES/${SWAW_NODE##*/}"; wait'
    )
    names = ["p", "q", "r", "s"]
    for name in names:
        project.sh(f"core/a/{name}", began + holds, inputs=first, outputs={"word": "word"})
    project.sh("core/a/last", began, requires=[f"../{name}" for name in names])
    process = project.popen("core/a/.tree", "--dask", doomed.wait().address)
    notes = {name: doomed.note(name) for name in names}
    on_one = [name for name in names if notes[name][0] == "one"]
    assert len(on_one) == 2

    def lost():
        return sorted(e["node"][-1] for e in project.events() if e.get("reason") == "lost")

    doomed.workers["one"].kill()
    wait_until(lambda: lost() == on_one)
    wait_until(lambda: not living([pid for name in on_one for pid in notes[name][1:]]), 20)
    assert all(living(notes[name][1:]) for name in names if name not in on_one)
    doomed.scheduler.kill()
    result = finish(process)
    wait_until(lambda: not living([pid for note in notes.values() for pid in note[1:]]), 20)
    assert result.code == 1 and "distributed" not in result.err and "tornado" not in result.err
    assert states(project.record()["nodes"]) == {
        "first": "succeeded",
        **dict.fromkeys(names, "failed/lost"),
        "last": "blocked",
    }
    assert sorted(doomed.note("starts")) == [f"core/a/{name}" for name in ("first", *names)]

    quick = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"}
    project.refused(
        "runs", "resume", "last", code="dask-unreachable", says=doomed.address, env=quick
    )
    (cluster.notes / "fixed").touch()
    nodes = project.call("runs", "resume", "last", "--dask", cluster.address, "--json").json[
        "nodes"
    ]
    assert states(nodes) == {
        "first": "succeeded/resumed",
        **dict.fromkeys([*names, "last"], "succeeded"),
    }
    assert nodes["core/a/p"]["outputs"] == nodes["core/a/first"]["outputs"]
    assert "core/a/first" not in cluster.note("starts")


@pytest.mark.slow
def test_only_retries_run_a_lost_node_again_and_new_workers_are_used(project, new_cluster):
    """Each time there is an idle worker, to which Dask by itself hands the lost task."""
    doomed = new_cluster()
    doomed.add_worker("one", "--resources", "disk=1")
    doomed.add_worker("two")
    hold = 'echo "$SWAW_NODE:$SWAW_ATTEMPT" >> "$NOTES/starts"; [ "$SWAW_ATTEMPT" = 2 ] && exit\n'
    hold += 'echo "$WORKER $$" > "$NOTES/${SWAW_NODE##*/}"; exec sleep 60'
    project.sh("core/a/once", hold, resources={"disk": 0.5})
    project.sh("core/a/twice", hold, resources={"disk": 0.5}, retries=1, retry_delay=0)
    process = project.popen("core/a/.tree", "--dask", doomed.wait().address)
    pids = [doomed.note(name)[1] for name in ("once", "twice")]
    doomed.add_worker("three", "--resources", "disk=1")
    doomed.wait()
    doomed.workers["one"].send_signal(signal.SIGTERM)
    result = finish(process)
    assert states(project.record()["nodes"]) == {
        "once": "failed/lost",
        "twice": "succeeded",
    }, result.err
    assert sorted(doomed.note("starts")) == ["core/a/once:1", "core/a/twice:1", "core/a/twice:2"]
    wait_until(lambda: not living(pids), 20)

    # With the last such worker gone, the retry gives up after Dask's connect timeout.
    doomed.clear_notes()
    for seconds in growing_limits(1):
        quick = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": f"{seconds}s"}
        process = project.popen("--dask", doomed.address, "core/a/twice", env=quick)
        if doomed.gets_note("twice", process):
            break
        assert "cannot use the scheduler" in finish(process).err
    doomed.workers["three"].kill()
    assert "no worker is left that can run it" in finish(process).err


@pytest.mark.asyncio
async def test_a_message_left_over_for_a_lost_scheduler_prints_nothing(cluster, monkeypatch):
    terminal = io.StringIO()
    handlers = [logging.StreamHandler(terminal)]
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", handlers)
    async with connect(cluster.address, Caller.current(), None) as connection:
        sender = connection.client.scheduler_comm
        # Dask sends in batches. This one is not due until after the connection has been closed.
        sender.next_deadline = distributed.metrics.time() + 60
        sender.send({"op": "heartbeat-client"})
        sender.comm.abort()
    sender.next_deadline = None
    sender.waker.set()
    await asyncio.wait_for(sender.stopped.wait(), 30)
    assert terminal.getvalue() == ""
