"""Typed calls: the schema of the parameters, `result` as a value, other outputs, and hints."""

import base64
import json
from pathlib import Path

import jsonschema
import pytest

from swaw_async.reports.outputs import RESULT_LIMIT
from tests.mcp.agent import beside, connect

PARAMS = {
    "rows": {"type": "int", "default": "5", "help": "How many"},
    "ratio": {"choices": [0.5, 1]},
    "loud": False,
    "version": {"type": "string", "choices": [1, 2], "env": "VERSION"},
    "data": {"type": "path"},
}


@pytest.mark.asyncio
async def test_what_the_schema_admits_is_what_a_plan_takes(project):
    project.sh("core/group/t", params=PARAMS)
    schema = (await beside(project.call, "skill", "show", "core/group/t", "--json")).json[
        "paramsSchema"
    ]
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["properties"]["rows"] == {
        "type": "integer",
        "default": 5,
        "description": "How many",
    }
    good = {"ratio": 1, "version": "2", "data": "a.csv"}
    cases = [good, good | {"loud": True, "rows": 0}, good | {"ratio": 2}, good | {"rows": 1.5}]
    cases += [good | {"rows": 3.0}]
    cases += [good | {"version": "3"}, {"ratio": 1, "version": "2"}]
    async with connect(project) as agent:
        for node_id in ("core/group/t", "core/group"):
            assert (await agent("help", node=node_id))["paramsSchema"] == schema
        for params in cases:
            is_valid = jsonschema.Draft202012Validator(schema).is_valid(params)
            arguments = {"target": "core/group/t", "params": params, "confirmed": True}
            await agent.call("plan", not is_valid, arguments)


@pytest.mark.asyncio
async def test_a_result_is_its_whole_value_or_says_why_not(project):
    project.sh("core/t", "cp $P/made out; yes | head -c 3000", outputs={"result": "out"})
    largest = ["x" * 10] * (RESULT_LIMIT // 13)
    async with connect(project) as agent:
        for value in (None, [], {"é": [1.5]}, largest):
            project.write("made", "\ufeff" + json.dumps(value, indent=2))
            run = await agent("run", target="core/t")
            assert run["result"] == run["nodes"][0]["result"] == value
            assert "clipped" not in run["nodes"][0]
        assert (await beside(project.call, "--json", "core/t")).json["result"] == largest
        assert (await beside(project.call, "run", "t", "--json")).json["results"] == {
            "core/t": largest
        }
        for text, why in [
            (json.dumps([*largest, "x" * 13]), "over 8 KiB"),
            ("plain", "not JSON"),
            ("[NaN]", "not JSON"),
            ("[" * 500 + "]" * 500, "nested"),
        ]:
            project.write("made", text)
            run = await agent("run", target="core/t")
            assert (run["ok"], "result" in run, why in run["resultOmitted"]) == (True, False, True)
        assert (await agent("output", run="last"))["text"] == text
        Path(run["nodes"][0]["outputs"]["result"]["absolutePath"]).write_text("1")
        assert "has changed" in (await agent("status", run="last"))["resultOmitted"]


@pytest.mark.asyncio
async def test_outputs_are_read_in_pages_and_only_within_the_run(project):
    text, binary = "测试\n" * 9000, bytes(range(256)) * 300
    project.write("site/a.txt", text)
    project.write("site/sub/b.bin", binary)
    project.write("site/sub/latin.txt", b"a" * 9000 + b"caf\xe9")
    project.write("secret", "hidden")
    script = "cp -r $P/site .; ln -s $P/secret site/link; echo 1 > one"
    project.sh("core/t", script, outputs={"site": "site", "one": "one"})

    async def whole(path, key, decode):
        parts, offset = [], 0
        while offset is not None:
            page = await agent("output", run="last", name="site", path=path, offset=offset)
            parts, offset = [*parts, decode(page[key])], page["nextOffset"]
        return b"".join(parts)

    async with connect(project) as agent:
        await agent("run", target="core/t")
        entries = await agent.pages("output", "entries", run="last", name="site")
        assert [one["name"] for one in entries] == ["a.txt", "link", "sub"]
        assert await whole("a.txt", "text", str.encode) == text.encode()
        assert await whole("sub/b.bin", "base64", base64.b64decode) == binary
        assert (await whole("sub/latin.txt", "base64", base64.b64decode)).endswith(b"caf\xe9")
        for wrong, code in [
            ({"name": "site", "path": "link"}, "invalid-path"),
            ({"name": "site", "path": "../../../run.json"}, "invalid-path"),
            ({"name": "site", "path": "absent"}, "missing-resource"),
            ({"name": "sight"}, "usage"),
            ({}, "usage"),
        ]:
            assert (await agent.refused("output", run="last", **wrong))["code"] == code
    async with connect(project, "core/helloworld") as agent:
        refusal = await agent.refused("output", run=project.run_ids()[0], name="one")
        assert refusal["code"] == "not-allowed"


@pytest.mark.asyncio
async def test_hints_and_warnings_reach_programs(project):
    script = project.write("t.sh", '#!/bin/sh\ncat "$1"')
    await beside(project.call, "skill", "add", "core/t", "--script", script)
    project.write("data.csv", "")
    script.write_text("changed")
    (hint,) = (await beside(project.call, "--json", "core/t", "data.csv")).json["hints"]
    assert "path-args = [1]" in hint
    assert hint in (await beside(project.call, "core/t", "data.csv")).err
    assert (await beside(project.call, "core/t/.tree", "--json", "--", "data.csv")).json[
        "hints"
    ] == [hint]
    async with connect(project) as agent:
        started = await agent("run", target="core/t", arguments=["data.csv"], wait=False)
        status = await agent("status", run=started["runId"], waitSeconds=60)
        assert (status["hints"], str(script) in status["warnings"][0]) == ([hint], True)
