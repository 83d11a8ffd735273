"""`swaw schema`, held against the parsers whose files it describes."""

import contextlib
import functools
import json
import tomllib

import pytest
from jsonschema import Draft7Validator

from swaw_async import Refusal
from swaw_async.cli.grammar import SCHEMA_FILES
from swaw_async.protocol.flow import parse_flow
from swaw_async.protocol.schemas.building import DOCUMENTS, schema_of_file
from swaw_async.protocol.skill_document import parse_skill
from swaw_async.protocol.tasks.nodes import parse_tasks
from tests.support import REPOSITORY, Project
from tests.support.pages import code_blocks

PARSERS = {"swaw.toml": parse_tasks, "flow.toml": parse_flow, "skill.toml": parse_skill}
FLOW = 'schema = "swaw.async.flow/v1"\n'
SKILL = {
    "schema": "swaw.harness.skill/v2",
    "module": "acme/tools/tool",
    "version": "1.*",
    "executable": "tool",
    "arguments": [],
}
EXAMPLE = code_blocks(REPOSITORY / "docs/tasks.md", "toml")[0]
# Each key with values that are good, and values that are bad, both in a flow.toml and in a task.
NODE_VALUES = {
    "timeout": (
        ["90", "0.5", '"90"', '"2h30m"', '" 1.5 s "', '"1m 30s"'],
        ["0", "-1", "1e9", "true", '"soon"', '"5x"', '""', "[1]"],
    ),
    "retry-delay": (["0", '"100ms"'], ["-1"]),
    "retries": (["0", "1000"], ["-1", "1001", "1.5", '"2"', "true"]),
    "pools": (["{ db = 1 }"], ["{ db = 0 }", '["db"]']),
    "resources": (["{ GPU = 1, RAM = 0.5 }"], ["{ GPU = 0 }"]),
    "env": (
        ['{ A = "1", PATHS = "" }'],
        ["{ A = 1 }", '{ Path = "x" }', '{ SWAW_X = "x" }', '{ "A B" = "x" }', '"A=1"'],
    ),
    "secrets": (['"TOKEN"', '["A", "B"]', "[]"], ['"A=1"', "[1]"]),
    "local": (["true"], ['"yes"']),
    "path": (['"bin"', '["a", "b"]'], ['""', '[""]']),
    "env-file": (['".env"', '["a", "b"]'], ["true"]),
    "when": (["{}", '{ env = { CI = "1" } }'], ['"linux"', '{ os = "linux" }']),
    "when.platform": (['"macos"', '["win32", "linux", "darwin", "windows"]'], ['"bsd"', "[]"]),
    "params": (["{ _a1 = 1 }"], ["{ a-b = 1 }", "{ PATH = 1 }", "{ swaw_x = 1 }", '["a"]']),
    "params.x": (
        ['"a"', "1", "0.5", "false", "{}", '{ type = "path", env = "X", help = "x" }'],
        ['["a"]', "2020-01-01", '{ type = "text" }', '{ choice = ["a"] }', "{ default = [] }"],
    ),
    "params.x.choices": (["[1, 2.5]", '["a"]'], ["[]", '"a"', "[[1]]"]),
    "params.x.arg": (["1", '"--x="'], ["0", '"x"', "true"]),
    "order": (['"none"', '"parent-success"'], ['"parent"']),
    "kind": (['"method"'], ['"thing"']),
    "requires": (['"core/b"', '["core/b"]', "[]"], ["1", '[["core/b"]]', '{ a = "core/b" }']),
    "relationships": (
        ['"core/b"', '["core/b"]', '{ a = "core/b", b = ["core/c"] }'],
        ["{ a = 1 }", '{ a = { b = "c" } }'],
    ),
    "status": (['"--check"', "[]"], ["true"]),
    "cleanup": (['"core/b"'], ['["core/b"]']),
    "path-args": (['[1, "-o"]'], ["1", '"-o"', "[0]", '["o"]']),
    "pass-arguments": (['"never"'], ["false"]),
    "sources": (['"src"', '["src", "!src/x"]'], ["{}"]),
    "cache": (
        ["true", "false", "{}", '{ env = "A", tools = ["cc"] }'],
        ['"yes"', '{ tool = "cc" }', '{ tools = "" }'],
    ),
    "outputs": (["{}"], ['{ "a b" = "x" }', "[1]", "true"]),
    "outputs.x": (
        ['"x"', '{ path = "x", export = "y" }', '{ collect = "x", exclude = ".cache" }'],
        ["{}", '{ path = "x", collect = "y" }', '{ collect = "x", exclude = ["a/b"] }', "1"],
    ),
    "inputs.x": (
        ['{ from = "core/b", output = "x" }', '{ space = "export", path = "x" }'],
        ["{}", '"core/b"', '{ from = "core/b" }', '{ from = "core/b", path = "x" }'],
    ),
    "needs": ([], ['"core/b"']),
}
STEPS = (['"core/b"', '["core/b", ["core/c", "core/d"]]', "[]"], ["[[]]", '[[["core/b"]]]', "1"])
FLOW_VALUES = NODE_VALUES | {
    "steps": STEPS,
    "defaults": (["{ retries = 1 }"], ['{ requires = "core/b" }']),
    "outputs": (["{}"], ['["x"]', '"x"']),
    "run": ([], ['"true"']),
}
TASK_VALUES = NODE_VALUES | {
    "outputs": (["[]", '"dist"', '["a", "b"]'], ["[1]", "true"]),
    "inputs": (['"b"', '["b"]'], ["[1]"]),
    "shell": (['"bash"', '["pwsh", "-Command"]'], ["[]", '""']),
    "dir": (['"web"'], ['""']),
    "help": (['"Text"'], ["1"]),
    "defaults": ([], ["{}"]),
}
TOP_VALUES = {
    "schema": (['"swaw.async.tasks/v1"'], ['"swaw.async.tasks/v2"']),
    "timeout": (['"1m"'], ["0"]),
    "shell": (['"bash"'], ["1"]),
    "requires": ([], ['"a"']),
    "tasks": (
        ["{}", '{ "a/b.c" = "x" }'],
        ["[]", '{ Test = "x" }', '{ "a:b" = "x" }', '{ "a/" = "x" }', '{ env-file = "x" }'],
    ),
    "tasks.a": (
        ['"x"', '{ run = "x" }'],
        ['" "', '["x"]', "1", '{ run = ["x"] }', '{ cmd = "x" }'],
    ),
    "tasks.a.steps": STEPS,
}
SKILL_VALUES = {
    "schema": ([], ["swaw.harness.skill/v1", None]),
    "module": (["a/b/c.d"], ["a/b", "A/b/c", "a/b/c.", None]),
    "version": (["0.1.0", "1.2.*", "10.*"], ["0.*", "1", "01.0.0", "*", None]),
    "executable": (["tool.exe"], ["a/b", ""]),
    "arguments": ([["a"] * 64], [["a"] * 65, "a", [1], None]),
    "requires": ([], [["core/b"]]),
}


@functools.cache
def validator(file):
    return Draft7Validator(schema_of_file(file))


def verdicts(file, text):
    """Whether the schema accepts a text, and whether swaw does."""
    is_parsed = False
    with contextlib.suppress(Refusal):
        PARSERS[file](text.encode())
        is_parsed = True
    return validator(file).is_valid(tomllib.loads(text)), is_parsed


def cases(values):
    for key, (good, bad) in values.items():
        yield from ((key, value, True) for value in good)
        yield from ((key, value, False) for value in bad)


def parts_of(schema):
    yield schema
    inner = [schema.get(word) for word in ("items", "additionalProperties", "propertyNames")]
    for one in (*inner, *schema.get("anyOf", ()), *schema.get("properties", {}).values()):
        if isinstance(one, dict):
            yield from parts_of(one)


@pytest.mark.parametrize("file", SCHEMA_FILES)
def test_a_schema_is_valid_closed_and_described(file):
    schema = schema_of_file(file)
    Draft7Validator.check_schema(schema)
    assert list(schema["properties"]) == DOCUMENTS[file].known_keys()
    assert "null" not in json.dumps(schema)
    for table in (part for part in parts_of(schema) if "properties" in part):
        assert table["additionalProperties"] is False
        for key, value in table["properties"].items():
            assert len(value["description"].splitlines()) == 1, key


def test_the_files_of_the_scenarios_and_a_whole_project_pass():
    assert verdicts("swaw.toml", EXAMPLE) == (True, True)
    paths = [path for file in SCHEMA_FILES for path in (REPOSITORY / "scenarios").rglob(file)]
    assert len(paths) > 50
    for path in paths:
        text = path.read_text(encoding="utf-8")
        is_good = "\nrequire = " not in text  # One scenario shows the refusal of this typo.
        assert verdicts(path.name, text) == (is_good, is_good), path


@pytest.mark.parametrize(
    ("file", "head", "values"),
    [
        ("flow.toml", FLOW, FLOW_VALUES),
        ("swaw.toml", '[tasks]\nb = "true"\n[tasks.a]\nrun = "true"\n', TASK_VALUES),
        ("swaw.toml", "", TOP_VALUES),
    ],
    ids=["flow", "task", "top"],
)
def test_the_schema_and_the_parser_agree(file, head, values):
    for key, value, is_good in cases(values):
        assert verdicts(file, f"{head}{key} = {value}") == (is_good, is_good), (key, value)


def test_the_schema_and_the_parser_agree_on_a_skill():
    for key, value, is_good in cases(SKILL_VALUES):
        table = (SKILL | {key: value}).items()
        text = "".join(f"{name} = {json.dumps(one)}\n" for name, one in table if one is not None)
        assert verdicts("skill.toml", text) == (is_good, is_good), (key, value)


def test_only_a_task_file_may_leave_its_format_out():
    assert verdicts("swaw.toml", "") == (True, True)
    assert verdicts("flow.toml", "") == (False, False)


def test_a_mistyped_key_is_reported_by_its_name():
    (error,) = validator("swaw.toml").iter_errors({"tasks": {"a": {"run": "x", "require": "b"}}})
    assert "'require' was unexpected" in error.message


def test_the_command_needs_no_data_home(tmp_path):
    project = Project(tmp_path, create=False)
    assert tuple(DOCUMENTS) == SCHEMA_FILES
    assert project.call("schema").json == schema_of_file("swaw.toml")
    assert project.call("schema", "flow.toml", "--json").json == schema_of_file("flow.toml")
    project.refused("schema", "other.toml", code="usage", says="skill.toml")
    assert list(tmp_path.iterdir()) == []
