import json
import signal
import subprocess

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters

from swaw_async.mcp import progress
from swaw_async.mcp.allow_list import read_allow_list
from tests.mcp.agent import Agent, connect
from tests.support import SWAW, is_alive

SLEEPER = "echo $$ > $P/pid; exec sleep 100"


async def sleeper_pid(project):
    return int(await anyio.to_thread.run_sync(project.wait_for, "pid"))


@pytest.mark.asyncio
@pytest.mark.slow
async def test_the_sdk_client_finds_plans_runs_and_reads_a_failure(project):
    project.sh("core/ci/build", "echo built")
    project.sh(
        "core/ci/test", "[ -e $P/fixed ] || { echo 1 != 2 >&2; exit 3; }", requires=["../build"]
    )
    project.sh("core/ci/pack", requires=["../test"])
    project.sh("core/ci-slow", SLEEPER)
    project.write(project.map / "core/ci/help.md", "Check the project before a release")
    words = [*SWAW[1:], "mcp", "--allow", "core/ci", "--allow", "core/ci-slow"]
    server = StdioServerParameters(command=SWAW[0], args=words, env=project.env, cwd=project.root)
    heard = []

    async def on_progress(value, total, message):
        heard.append((value, total))

    async with Client(server) as client:
        agent = Agent(client)
        tools = (await client.list_tools()).tools
        names = ["find", "help", "plan", "run", "status", "logs", "cancel", "resume", "output"]
        assert [tool.name for tool in tools] == names
        assert all(len(tool.description) > 60 for tool in tools)
        best = (await agent("find", words="check release"))["matches"][0]
        assert (best["id"], best["allowed"]) == ("core/ci", True)
        assert len((await agent("help", node=best["id"]))["children"]) == 3
        plan = await agent("plan", target="core/ci/.tree")
        assert [node.get("after") for node in plan["nodes"]][1] == ["core/ci/build"]
        assert project.run_ids() == []

        run = await agent("run", on_progress, target="core/ci/.tree")
        assert [node["state"] for node in run["nodes"]] == ["failed", "blocked", "succeeded"]
        assert (run["ok"], run["nodes"][0]["exitCode"]) == (False, 3)
        logs = await agent("logs", run=run["runId"])
        assert (logs["node"], logs["stderr"]["text"]) == ("core/ci/test", "1 != 2\n")
        assert heard == sorted(set(heard))
        assert (heard[0], heard[-1]) == ((0, 3), (3, 3))

        project.write("fixed", "")
        resumed = await agent("resume", run="last")
        assert (resumed["ok"], resumed["nodes"][0]["reason"]) == (True, "resumed")
        assert (await agent.refused("run", target="core/helloworld"))["code"] == "not-allowed"

        async with anyio.create_task_group() as request:
            request.start_soon(client.call_tool, "run", {"target": "core/ci-slow"})
            pid = await sleeper_pid(project)
            request.cancel_scope.cancel()
        status = await agent("status", run="last", waitSeconds=60)
        assert (status["nodes"][0]["reason"], is_alive(pid)) == ("cancelled", False)


@pytest.mark.parametrize("how", ["stdin", "signal"])
@pytest.mark.slow
def test_the_end_of_the_server_cancels_its_runs(project, how):
    project.sh("core/waited", SLEEPER)
    project.sh("core/left", SLEEPER.replace("pid", "pid2"))
    server = project.popen("mcp", stdin=subprocess.PIPE)

    def send(method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        server.stdin.write(json.dumps(message).encode() + b"\n")
        server.stdin.flush()

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    send("initialize", hello | {"clientInfo": {"name": "test", "version": "1"}}, id=1)
    assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "swaw"
    send("notifications/initialized", {})
    server.stdin.write(b"not json\n")
    send("tools/call", {"name": "run", "arguments": {"target": "core/waited"}}, id=2)
    send("tools/call", {"name": "run", "arguments": {"target": "core/left", "wait": False}}, id=3)
    pids = [int(project.wait_for(name)) for name in ("pid", "pid2")]
    if how == "stdin":
        server.stdin.close()
    else:
        server.send_signal(signal.SIGTERM)
    assert server.wait(60) == (0 if how == "stdin" else 143)
    assert b"Traceback" not in server.stderr.read()
    assert not any(map(is_alive, pids))
    assert [project.record(one)["result"]["state"] for one in project.run_ids()] == ["failed"] * 2


@pytest.mark.asyncio
async def test_a_run_that_is_not_waited_for_can_be_followed_and_cancelled(project, monkeypatch):
    project.sh("core/slow/one", f"echo begun; {SLEEPER}")
    project.sh("core/slow/two", requires=["../one"])
    monkeypatch.setattr(progress, "_HEARTBEAT_SECONDS", 0.01)
    async with connect(project) as agent:
        run = await agent("run", target="core/slow/.tree", wait=False)
        assert (run["state"], run["ok"]) == ("running", None)
        pid = await sleeper_pid(project)
        status = await agent("status", run=run["runId"], waitSeconds=0.05)
        assert status["nodes"][0] == {"id": "core/slow/one", "state": "running"}
        assert (await agent("logs", run=run["runId"]))["stdout"]["text"] == "begun\n"
        reported_again = anyio.Event()

        async def on_progress(value, total, message):
            if value:
                reported_again.set()

        async with anyio.create_task_group() as waiting:
            arguments = {"run": "last", "waitSeconds": 600}
            waiting.start_soon(agent.call, "status", False, arguments, on_progress)
            with anyio.fail_after(60):
                await reported_again.wait()
            ended = await agent("cancel", run=run["runId"])
        assert ended["error"] == "cancelled by the MCP client"
        assert (ended["nodes"][0]["reason"], is_alive(pid)) == ("cancelled", False)
        assert (await agent.refused("cancel", run="last"))["code"] == "not-running"


@pytest.mark.asyncio
async def test_a_long_node_keeps_reporting(project, monkeypatch):
    monkeypatch.setattr(progress, "_HEARTBEAT_SECONDS", 0)
    project.sh("core/slow", "until [ -e $P/go ]; do sleep 0.02; done; echo $1")
    heard = []

    async def on_progress(value, total, message):
        heard.append(value)
        if len(heard) > 2 and "running core/slow" in message:
            project.write("go", "")

    async with connect(project) as agent:
        run = await agent("run", on_progress, target="core/slow", arguments=["$(id)"])
    assert run["nodes"][0]["stdout"] == "$(id)\n"
    assert heard == sorted(set(heard))


@pytest.mark.asyncio
async def test_refusals_are_tool_errors_with_their_code(project):
    async with connect(project) as agent:
        error = await agent.refused("run", target="core/helloworl")
        assert (error["code"], "core/helloworld" in error["message"]) == ("unknown-node", True)
        for code, tool, arguments in [
            ("invalid-target", "run", {"target": "core/.help"}),
            ("usage", "run", {"target": "core/helloworld", "job": 2}),
            ("usage", "run", {"target": "core/helloworld", "arguments": ["\0"], "wait": False}),
            ("usage", "run", {}),
            ("usage", "find", {"words": "x", "k" * 100_000: 1}),
            ("unknown-run", "logs", {"run": "../.."}),
            ("unknown-run", "status", {"run": "last"}),
        ]:
            assert (await agent.refused(tool, **arguments))["code"] == code
        for name in ("fnd", "save"):
            with pytest.raises(MCPError, match=f"there is no tool '{name}'") as raised:
                await agent.client.call_tool(name, {})
            assert raised.value.code == -32602
    assert project.run_ids() == []


@pytest.mark.asyncio
@pytest.mark.parametrize("key", ["requires", "validates_with", "cleanup", "includes"])
async def test_allow_covers_all_that_takes_part(project, key):
    project.sh("core/ci-secret", "touch $P/ran")
    project.sh("core/ci/test", "exit 1")
    async with connect(project, "core/ci") as agent:
        first = await agent("run", target="core/ci/.tree")
        edge = {key: "core/ci-secret" if key == "cleanup" else ["core/ci-secret"]}
        project.flow("core/ci" if key == "includes" else "core/ci/test", **edge)
        for tool, arguments in [
            ("plan", {"target": "core/ci/.tree"}),
            ("run", {"target": "core/ci/.tree"}),
            ("run", {"target": "core/ci/.tree.no-structure", "wait": False}),
            ("resume", {"run": first["runId"]}),
        ]:
            error = await agent.refused(tool, **arguments)
            assert (error["code"], error["nodes"]) == ("not-allowed", ["core/ci-secret"])
    assert project.run_ids() == [first["runId"]]
    assert not (project.root / "ran").exists()


@pytest.mark.asyncio
async def test_allow_hides_the_runs_of_other_nodes(project):
    project.sh("core/secret", "echo hidden")
    project.sh("core/ci/test", requires=["core/secret"])
    home = project.open()
    own = await home.run("core/ci/test")
    others = [await home.run(target) for target in ("core/secret", "core/ci/.tree")]
    async with connect(project, "core/ci") as agent:
        for record in others:
            for tool in ("status", "logs", "cancel", "resume"):
                assert (await agent.refused(tool, run=record.id))["code"] == "not-allowed"
            error = await agent.refused("run", target="core/ci/test", fromRun=record.id)
            assert error["code"] == "not-allowed"
        assert [run["runId"] for run in (await agent("status"))["runs"]] == [own.id]
        assert (await agent("status", run="last"))["runId"] == own.id
        assert (await agent("find", words="secret"))["matches"][0]["allowed"] is False


@pytest.mark.asyncio
async def test_likely_slips_are_understood_or_explained(project):
    allow_list = await read_allow_list(project.open(), ["core/helloworld/.tree"])
    assert allow_list.roots == ("core/helloworld",)
    async with connect(project) as agent:
        assert (await agent("help", node="core/helloworld/.tree"))["id"] == "core/helloworld"
        message = (await agent.refused("run", target="core/helloworld", fail_fast=True))["message"]
        assert "no argument 'fail_fast'" in message
        assert "failFast" in message


def test_a_missing_sdk_is_explained(project):
    without = "import sys; sys.modules['mcp'] = None; del sys.argv[1:4]; import runpy; "
    without += "runpy.run_module('swaw_async', run_name='__main__')"
    missing = project.swaw("mcp", prefix=[SWAW[0], "-c", without])
    assert missing.code == 1
    assert "pip install 'swaw-async[mcp]'" in missing.err


def test_a_mistyped_allow_stops_the_server_at_once(project):
    result = project.swaw("mcp", "--allow", "core/helloword")
    assert (result.code, result.out) == (1, "")
    assert "did you mean core/helloworld" in result.err


@pytest.mark.asyncio
async def test_large_results_come_in_pages(project):
    ids = [f"core/many/n{number:03}" for number in range(120)]
    for node_id in ids:
        project.exec(node_id, "true", "x" * 600, when={"platform": ["win32"]})
    project.exec(ids[0], "true", *["y" * 4000] * 3)
    text = "Title\n" + '\x01"' * 8000
    project.write(project.map / "core/many/help.md", text)
    async with connect(project) as agent:
        run = await agent("run", target="core/many/.tree")
        for tool, key, arguments in [
            ("plan", "nodes", {"target": "core/many/.tree"}),
            ("help", "children", {"node": "core/many"}),
            ("status", "nodes", {"run": run["runId"]}),
        ]:
            assert [item["id"] for item in await agent.pages(tool, key, **arguments)] == ids
        found = await agent.pages("find", "matches", words="many", limit=50)
        assert [match["id"] for match in found] == ["core/many", *ids]
        read, offset = "", 0
        while offset is not None:
            page = await agent("help", node="core/many", textOffset=offset)
            read, offset = read + page["help"], page["nextTextOffset"]
        assert read == text


@pytest.mark.asyncio
async def test_a_log_is_paged_between_characters(project):
    written = ("测试" * 9000 + "\0" * 20_000 + "end").encode() + b"\xff\xe6"
    project.write("log", written)
    project.sh("core/loud", "cat $P/log; cat $P/log >&2")
    async with connect(project) as agent:
        await agent("run", target="core/loud")
        ends = await agent("logs", run="last", limit=24_576)
        assert ends["stderr"]["text"].endswith("\0end\ufffd\ufffd")
        read, offset = "", 0
        while offset is not None:
            page = (await agent("logs", run="last", stream="stdout", offset=offset))["stdout"]
            read, offset = read + page["text"], page["nextOffset"]
        assert read == written.decode(errors="replace")
        assert (await agent.refused("logs", run="last", attempt=2))["code"] == "usage"
