"""The public API, inside a caller's own event loop."""

import asyncio
import os

import anyio
import pytest

import swaw_async
from tests.support import is_alive

pytestmark = pytest.mark.asyncio
SLEEPER = 'echo $$ > "$P/pid"; echo ready; exec sleep 300'


async def test_every_public_name_resolves():
    assert all(getattr(swaw_async, name).__name__ == name for name in swaw_async.__all__)
    assert not hasattr(swaw_async, "Scheduler")


async def test_plan_run_and_read(project):
    project.sh("core/t/a", "echo one")
    project.sh("core/t/b", "exit 3", requires="../a")
    home = project.open()
    plan = await home.plan("core/t/.tree")
    assert [node.id for node in plan.nodes] == ["core/t/a", "core/t/b"]
    assert project.run_ids() == []
    async with home.start(plan, jobs=1, output=True) as run:
        items = [item async for item in run.events()]
    record = await run.wait()
    assert swaw_async.NodeOutput("core/t/a", 1, b"one\n") in items
    assert [item for item in items if isinstance(item, dict)] == project.events()
    assert [event async for event in home.follow("last")] == project.events()
    assert (record.ok, record.nodes["core/t/b"].exit_code) == (False, 3)
    assert (await home.record(run.id[-8:])).nodes == record.nodes
    assert [one.id for one in await home.records()] == [run.id]


async def test_a_refusal_is_raised_plainly(project):
    with pytest.raises(swaw_async.Refusal) as raised:
        await project.open().run("core/helloworl")
    assert (raised.value.code, raised.value.nodes) == ("unknown-node", ["core/helloworl"])


async def until_ready(run):
    async for item in run.events():
        if isinstance(item, swaw_async.NodeOutput):
            return


def assert_cancelled(project):
    assert not is_alive(int(project.wait_for("pid")))
    assert project.record()["nodes"]["core/t"]["reason"] == "cancelled"


async def test_cancelling_the_callers_scope_cancels_the_run(project):
    project.sh("core/t", SLEEPER)
    home = project.open()
    with anyio.CancelScope() as scope:
        async with home.start(await home.plan("core/t/.tree"), output=True) as run:
            await until_ready(run)
            scope.cancel()
    assert scope.cancelled_caught
    assert_cancelled(project)


async def test_cancelling_an_asyncio_task_cancels_the_run(project):
    project.sh("core/t", SLEEPER)
    task = asyncio.create_task(project.open().run("core/t/.tree"))
    await asyncio.to_thread(project.wait_for, "pid")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert_cancelled(project)


async def test_an_error_in_the_block_cancels_the_run_and_is_not_wrapped(project):
    project.sh("core/t", SLEEPER)
    home = project.open()
    with pytest.raises(KeyError):
        async with home.start(await home.plan("core/t/.tree"), output=True) as run:
            await until_ready(run)
            raise KeyError
    assert_cancelled(project)


async def test_unread_output_does_not_hold_up_the_end(project):
    project.sh("core/t", "head -c 20000000 /dev/zero")
    home = project.open()
    async with home.start(await home.plan("core/t"), output=True) as run:
        pass
    assert os.path.getsize((await run.wait()).log_path("core/t")) == 20_000_000


async def test_concurrent_runs_keep_their_callers_apart(project):
    project.sh("core/t", 'echo "$X"')
    records = await asyncio.gather(*(project.open({"X": str(n)}).run("core/t") for n in range(8)))
    assert [record.log_tail("core/t") for record in records] == [b"%d\n" % n for n in range(8)]


async def test_a_plan_is_frozen_against_edits_and_new_versions(project):
    await asyncio.to_thread(project.publish, "#!/bin/sh\necho old $1\n")
    project.skill("core/t", "acme/tools/tool", "tool", ["first"])
    plan = await project.open().plan("core/t/.tree")
    await asyncio.to_thread(project.publish, "#!/bin/sh\necho new\n", version="1.1.0")
    project.skill("core/t", "acme/tools/tool", "tool", ["second"])
    assert (await project.open().run(plan)).log_tail("core/t") == b"old first\n"


async def test_a_policy_chooses_among_ready_nodes(project):
    for name in "abc":
        project.sh(f"core/t/{name}", f'echo {name} >> "$P/order"')
    await project.open().run("core/t/.tree", jobs=1, policy=lambda node: ord(node.id[-1]))
    assert project.lines("order") == ["c", "b", "a"]


async def test_bad_values_are_refused(project):
    home = project.open()
    assert (await home.run("core/helloworld", [project.root])).ok
    for call in (home.prune(keep=-1), home.run("core/helloworld", timeout="10m")):
        with pytest.raises(swaw_async.Refusal):
            await call
    assert len(project.run_ids()) == 1
