"""Tasks of `swaw.toml` and parameters, as an agent meets them."""

import pytest
from mcp import Client, StdioServerParameters

from tests.mcp.agent import Agent, connect
from tests.support import SWAW, Project

TASKS = """
[tasks]
lint = "echo linted"
"lint/fix" = "echo fixed"
test = "test -e fixed"
qa = { steps = ["lint", "greet"] }
both = { steps = ["lint", "test"] }

[tasks.greet]
help = "Greet a person"
run = 'printf "%s|" "$who" "$times" "$ratio" "$loud"'
params = { who = { help = "Whom" }, times = 1, ratio = 0.5, loud = false }
"""


@pytest.fixture
def project(project):
    project.write("swaw.toml", TASKS)
    return project


def ids(result):
    return [node["id"] for node in result["nodes"]]


@pytest.mark.asyncio
async def test_a_server_needs_only_the_file_and_sees_its_edits(tmp_path):
    project = Project(tmp_path, create=False)
    project.write("swaw.toml", TASKS)
    words = [*SWAW[1:], "mcp", "--allow", "core/greet", "--allow", "core/lint"]
    server = StdioServerParameters(command=SWAW[0], args=words, env=project.env, cwd=project.root)
    async with Client(server) as client:
        agent = Agent(client)
        assert (await agent("find", words="person"))["matches"][0]["id"] == "core/greet"
        assert (await agent("run", target=["lint"]))["nodes"][0]["stdout"] == "linted\n"

        project.write("swaw.toml", '[tasks]\nlint = "echo edited"\nnew = "true"')
        assert (await agent("run", target=["lint"]))["nodes"][0]["stdout"] == "edited\n"
        assert (await agent("help", node="core/new"))["allowed"] is False
        assert (await agent("find", words="person"))["matches"] == []

        project.write("swaw.toml", "[tasks]\nlint = 1")
        assert "swaw.toml:2" in (await agent.refused("run", target=["lint"]))["message"]


@pytest.mark.asyncio
async def test_parameters_are_shown_checked_and_given(project):
    project.sh("core/skill", params={"depth": 3})
    params = {"who": "$(touch x) '*'\n", "times": 3, "ratio": 1.5, "loud": True}
    async with connect(project) as agent:
        for node in ("core/greet", "core/qa"):
            declared = (await agent("help", node=node))["params"]
            assert declared["who"] == {"type": "string", "help": "Whom"}
        assert (await agent("help", node="core/skill"))["params"]["depth"]["default"] == 3

        plan = await agent("plan", target="core/qa/.tree", params={"who": "me"})
        values = {"who": "me", "times": "1", "ratio": "0.5", "loud": "false"}
        assert [node.get("params") for node in plan["nodes"]] == [None, values]

        missing = await agent.refused("run", target=["qa"])
        assert (missing["code"], '"params"' in missing["message"]) == ("missing-param", True)
        for wrong, code in [
            ({"times": "many"}, "invalid-param"),
            ({"whom": "me"}, "unknown-param"),
            ({"who": ["me"]}, "usage"),
            ({"who": None}, "missing-param"),
        ]:
            refusal = await agent.refused("run", target=["greet"], params=params | wrong)
            assert refusal["code"] == code
        assert "in `params`" in (await agent.refused("run", target=["greet", "who=me"]))["message"]
        for target in ("greet", ["core/qa/.tree"]):
            assert (await agent("plan", target=target, params=params))["nodes"]
        assert (await agent.refused("run", target=[]))["code"] == "usage"
        assert "core/qa/.tree" in (await agent.refused("run", target="core/qa"))["message"]
        assert project.run_ids() == []

        run = await agent("run", target="core/greet", params=params)
        assert run["nodes"][0]["stdout"] == "$(touch x) '*'\n|3|1.5|true|"
        again = await agent("resume", run="last", rerun=["core/greet"])
        assert again["nodes"][0]["stdout"] == run["nodes"][0]["stdout"]


@pytest.mark.asyncio
async def test_the_allow_list_holds_for_every_name_and_every_step(project):
    async with connect(project) as agent:
        # The group brings in nothing new, so only its name is outside the list below.
        with_group = (await agent("run", target=["lint", "both"]))["runId"]
    async with connect(project, "core/both", "core/lint") as agent:
        for target in ("core/both/.tree", ["both"]):
            assert (await agent.refused("run", target=target))["nodes"] == ["core/test"]
    async with connect(project, "core/lint", "core/test") as agent:
        assert (await agent.refused("run", target=["lint", "both"]))["nodes"] == ["core/both"]
        for tool in ("status", "logs", "resume", "cancel"):
            assert (await agent.refused(tool, run=with_group))["code"] == "not-allowed"
        assert (await agent("status"))["runs"] == []

        run = await agent("run", target=["lint", "test"])
        assert (run["target"], ids(run)) == ("run lint test", ["core/test", "core/lint"])
        project.write("swaw.toml", TASKS.replace('"test -e fixed"', '{ steps = ["lint/fix"] }'))
        resumed = await agent("resume", run="last")
        assert (resumed["target"], resumed["ok"]) == ("run lint test", True)
        project.write("swaw.toml", TASKS.replace('"test -e fixed"', '{ steps = ["x"] }\nx = ":"'))
        assert (await agent.refused("resume", run=run["runId"]))["nodes"] == ["core/x"]


@pytest.mark.asyncio
async def test_a_question_needs_an_explicit_yes_each_time(project):
    project.write("swaw.toml", 'tasks.ship = { run = "false", confirm = "Ship it?" }')
    async with connect(project) as agent:
        assert (await agent("plan", target=["ship"]))["questions"] == ["Ship it?"]
        refusal = await agent.refused("run", target=["ship"], wait=False)
        assert refusal["code"] == "unconfirmed" and "Ship it?" in refusal["message"]
        assert (await agent("run", target=["ship"], confirmed=True))["ok"] is False
        assert (await agent.refused("resume", run="last"))["code"] == "unconfirmed"
        await agent("resume", run="last", confirmed=True)
        assert len((await agent("status"))["runs"]) == 2


@pytest.mark.asyncio
async def test_the_status_has_a_ready_service_and_who_holds_a_lock(project):
    serve = 'serve = { run = "echo up; exec sleep 600", ready = { log = "up" }, locks = ["port"] }'
    project.write("swaw.toml", f'[tasks]\n{serve}\nother = {{ run = "true", locks = ["port"] }}')

    async def node_with(key, run):
        while key not in (node := (await agent("status", run=run, waitSeconds=0.05))["nodes"][0]):
            pass
        return node

    async with connect(project) as agent:
        holder = (await agent("run", target=["serve"], wait=False))["runId"]
        assert (await node_with("ready", holder))["state"] == "running"
        waiter = (await agent("run", target=["other"], wait=False))["runId"]
        node = await node_with("waitsFor", waiter)
        assert node["state"] == "waiting"
        assert node["waitsFor"] == {"lock": "port", "runId": holder, "node": "core/serve"}
        assert "ready" not in (await agent("cancel", run=holder))["nodes"][0]
        assert (await agent("status", run=waiter, waitSeconds=60))["ok"]


@pytest.mark.asyncio
async def test_the_probe_of_a_service_must_be_allowed_too(project):
    serve = 'serve = { run = "exec sleep 600", ready = { node = "ping" } }'
    project.write("swaw.toml", f'[tasks]\nping = "true"\n{serve}')
    async with connect(project, "core/serve") as agent:
        refusal = await agent.refused("run", target=["serve"], wait=False)
        assert (refusal["code"], refusal["nodes"]) == ("not-allowed", ["core/ping"])
