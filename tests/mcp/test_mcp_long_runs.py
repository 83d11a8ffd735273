"""Runs that take longer than a client waits."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.mcp.agent import Agent, connect
from tests.support import SWAW

UNTIL_TOLD = "until [ -e $P/go ]; do sleep 0.02; done; echo done"
TYPESCRIPT_SDK = os.environ.get("SWAW_TEST_MCP_SDK", "")


@pytest.mark.asyncio
async def test_a_bounded_wait_gives_the_running_status(project):
    project.sh("core/slow", f"[ -e $P/fixed ] || exit 1; {UNTIL_TOLD}")
    async with connect(project, max_wait=0.05) as agent:
        assert (await agent("run", target="core/slow", waitSeconds=60))["ok"] is False
        project.write("fixed", "")
        resumed = await agent("resume", run="last")
        started = await agent("run", target="core/slow", waitSeconds=0)
        for status in (resumed, started):
            assert (status["state"], status["ok"]) == ("running", None)
            assert "call `status`" in status["hints"][0]
        project.write("go", "")
        for status in (resumed, started):
            assert (await agent("status", run=status["runId"], waitSeconds=60))["ok"]


@pytest.mark.asyncio
@pytest.mark.slow
async def test_a_request_that_times_out_leaves_its_run_going(project):
    project.sh("core/slow", UNTIL_TOLD)
    words = [*SWAW[1:], "mcp"]
    server = StdioServerParameters(command=SWAW[0], args=words, env=project.env, cwd=project.root)
    async with Client(server) as client:
        agent = Agent(client)
        await agent("run", target="core/helloworld")
        with pytest.raises(MCPError, match="timed out"):
            await client.call_tool("run", {"target": "core/slow"}, read_timeout_seconds=3)
        status = await agent("status", run="last", waitSeconds=2)
        assert (status["target"], status["state"]) == ("core/slow", "running")
        assert [one.get("startedHere") for one in (await agent("status"))["runs"]] == [True, None]
        project.write("go", "")
        assert (await agent("status", run="last", waitSeconds=60))["nodes"][0]["stdout"] == "done\n"


@pytest.mark.slow
@pytest.mark.skipif(
    not (TYPESCRIPT_SDK and shutil.which("node")),
    reason="it needs node, and in SWAW_TEST_MCP_SDK where @modelcontextprotocol/sdk is installed",
)
def test_a_run_of_75_seconds_survives_the_typescript_clients_defaults(project):
    for name in ("plain", "bounded"):
        project.sh(f"core/{name}", "sleep 75; echo 75 > out", outputs={"result": "out"})
    command = ["node", Path(__file__).with_name("long_run.mjs"), TYPESCRIPT_SDK, *SWAW, "mcp"]
    printed = subprocess.check_output(command, cwd=project.root, env=project.env, timeout=170)
    assert json.loads(printed) == [
        {"first": "MCP error -32001: Request timed out", "ok": True, "result": 75},
        {"first": "running", "ok": True, "result": 75},
    ]
