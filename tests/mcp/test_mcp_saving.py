"""The tool `save`."""

import functools

import pytest
from mcp import Client, StdioServerParameters

from tests.mcp.agent import Agent, beside, connect
from tests.support import SWAW
from tests.support.package_index import header

SCRIPT = """import json, os, greeting
value = {"version": greeting.VERSION, "sum": int(os.environ["count"]) + ADDED}
json.dump(value, open("result.json", "w"))
"""
ECHO = "#!/bin/sh\necho "


@pytest.mark.asyncio
@pytest.mark.slow
async def test_an_agent_saves_finds_calls_and_updates_a_skill_without_a_shell(project, packages):
    words = [*SWAW[1:], "mcp", "--allow", "core/agent", "--allow-save", "core/agent"]
    server = StdioServerParameters(command=SWAW[0], args=words, env=project.env, cwd=project.root)
    async with Client(server) as client:
        agent = Agent(client)
        saved = await agent(
            "save",
            node="core/agent/greeting",
            script=SCRIPT.replace("ADDED", "1"),
            help="Increment a counter\n\nIt also tells the version of the library.",
            params={"count": {"type": "int", "help": "Where it stands"}},
            dependencies=["greeting<2"],
        )
        assert (saved["created"], saved["warnings"]) == (True, [])
        found = await agent("find", words="is there anything for incrementing my counters?")
        node_id = found["matches"][0]["id"]
        assert (await agent("help", node=node_id))["paramsSchema"] == {
            "type": "object",
            "properties": {"count": {"type": "integer", "description": "Where it stands"}},
            "required": ["count"],
        }
        run = await agent("run", target=node_id, params={"count": 41})
        assert run["result"] == {"version": "1.0", "sum": 42}

        script = (await agent("help", node=node_id, script=True))["script"]
        updated = await agent("save", node=node_id, script=script.replace("+ 1", "+ 2"))
        assert (updated["created"], updated["version"]) == (False, "1.0.1")
        run = await agent("run", target=node_id, params={"count": 41})
        assert (run["result"], run.get("warnings")) == ({"version": "1.0", "sum": 43}, None)


def stored(project):
    places = [project.home / "admin" / name for name in ("map", "author", "modules")]
    return {one: one.read_bytes() for at in places for one in at.rglob("*") if one.is_file()}


@pytest.mark.asyncio
async def test_a_refused_save_changes_nothing(project):
    project.sh("core/agent/by-hand")
    await beside(
        project.call, "skill", "add", "core/agent/copied", "--script", project.write("t.sh", ECHO)
    )
    project.write("swaw.toml", '[tasks]\n"agent/task" = "true"')
    good = {"node": "core/agent/t", "script": "print(1)", "help": "Print"}
    async with connect(project, save="core/agent") as agent:
        await agent("save", **good)
        before = stored(project)
        for wrong, says in [
            ({"node": "core/agent"}, "saves only beneath"),
            ({"node": "core/agent-2/t"}, "saves only beneath"),
            ({"node": "core/agent/../t"}, "not a node id"),
            ({"node": "core/agent/by-hand"}, "no single script of its own"),
            ({"node": "core/agent/copied"}, "the one to edit"),
            ({"node": "core/agent/task"}, "swaw.toml"),
            ({"node": "core/agent/new", "help": None}, "give its script and its help"),
            ({"script": "print("}, "not valid Python"),
            ({"script": "# /// script\nprint(2)"}, "has no end"),
            ({"script": "print(2)", "help": " "}, "blank"),
            ({"script": "print(2)", "dependencies": ["-e ."]}, "no requirement"),
            ({"script": "print(2)", "params": {"PATH": {}}}, "cannot be set"),
            ({"params": {"n": {"type": "int", "default": "x"}}}, "is no int"),
            ({"params": {"n": {"description": "x"}}}, "has only type, help"),
            ({"outputs": {"x": "../../x"}}, "leaves its directory"),
        ]:
            assert says in (await agent.refused("save", **good | wrong))["message"], wrong
        assert stored(project) == before
        error = await agent.refused("help", node="core/helloworld", script=True)
        assert error["code"] == "not-allowed"


@pytest.mark.asyncio
@pytest.mark.parametrize("user", ["admin", "other"])
async def test_a_module_that_a_skill_elsewhere_runs_is_never_changed(project, user):
    if user == "other":
        await beside(project.call, "core/admin/user/create", user)
    async with connect(project, save="core/agent") as agent:
        module = (await agent("save", node="core/agent/t", script=ECHO + "one", help="x"))["module"]
        await beside(
            project.call, "--user", user, "skill", "add", "core/deploy", "--module", module
        )
        assert (await agent("save", node="core/agent/t", script=ECHO + "two"))["module"] != module
        assert (await beside(project.call, "core/agent/t")).out == "two\n"
        assert (await beside(project.call, "--user", user, "core/deploy")).out == "one\n"

        project.skill("core/waits", "local/agent/new", "main")
        await agent("save", node="core/agent/new", script=ECHO + "new", help="x")
        await beside(project.refused, "core/waits", code="missing-release")


@pytest.mark.asyncio
async def test_an_unpublished_edit_is_neither_overwritten_nor_published(project):
    async with connect(project, save="core/agent") as agent:
        await agent("save", node="core/agent/t", script="print(1)", help="x")
        edited = project.write(".swaw/admin/author/local/agent/t/main.py", "print(2)")
        for change in ({"script": "print(3)"}, {"help": "y"}):
            assert (await agent.refused("save", node="core/agent/t", **change))[
                "code"
            ] == "edited-copy"
    assert edited.read_text() == "print(2)"


@pytest.mark.asyncio
async def test_what_a_script_says_counts_unless_the_same_call_says_otherwise(project, packages):
    async with connect(project, save="core/agent") as agent:
        save = functools.partial(agent, "save", node="core/agent/t", help="x")
        others = "# No result.json here.\nopen('test_result.json', 'w')"
        assert (await save(script=others, dependencies=["greeting==1.0"]))["outputs"] == []
        script = (
            header("greeting==2.0")
            + "import greeting\nopen('result.json', 'w').write(greeting.VERSION)"
        )
        await save(script=script)
        assert (await agent("run", target="core/agent/t"))["result"] == 2.0
        without = await save(outputs={})
        assert (without["outputs"], "which is no output" in without["warnings"][0]) == ([], True)


@pytest.mark.asyncio
async def test_an_update_keeps_what_the_user_has_added(project):
    async with connect(project, "core/helloworld", save="core/agent") as agent:
        params = {"who": {"default": "you", "arg": 1}}
        saved = await agent(
            "save", node="core/agent/t", script="import rich", help="x", params=params
        )
        assert ["imports rich" in saved["warnings"][0], saved["allowed"]] == [True, False]
        assert (await agent.refused("run", target="core/agent/t"))["code"] == "not-allowed"
        flow = project.map / "core/agent/t/flow.toml"
        flow.write_text('# Mine\nconfirm = "Sure?"\n' + flow.read_text())
        await agent("save", node="core/agent/t", script=ECHO + "$1 >result.json; echo $1")
    assert flow.read_text().startswith('# Mine\nconfirm = "Sure?"\n')
    result = (await beside(project.call, "--yes", "--json", "core/agent/t")).json
    assert (result["stdout"], list(result["outputs"])) == ("you\n", ["result"])
