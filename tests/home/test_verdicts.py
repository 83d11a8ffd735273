"""A call of one node skips the validator for bytes that it has accepted, and for no others."""

import os

import pytest

from swaw_async.home import parsing, verdicts
from swaw_async.home.layout import Layout
from swaw_async.home.maps.editing import flow_bytes
from swaw_async.home.verdicts import Verdicts
from swaw_async.protocol import unvalidated
from swaw_async.protocol.flow import parse_flow

SLOW_IMPORTS = {"pydantic", "networkx", "aiofiles"}


def call(project, node="core/say"):
    """The result of the real command, and which of the slow packages it imported."""
    result = project.swaw(node, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    return result, imported & SLOW_IMPORTS


def verdict_file(project):
    return project.home / "admin" / "cache" / "valid-documents-v1"


def test_a_repeated_call_imports_no_slow_package(project):
    project.flow("core", env={"WORD": "one"})
    project.sh("core/say", "echo $WORD", timeout="1m", related="../helloworld")
    for expected in ({"pydantic"}, set()):
        result, imported = call(project)
        assert (result.code, result.out, imported) == (0, "one\n", expected)


@pytest.mark.slow
def test_an_edit_is_validated_and_followed(project):
    project.sh("core/say", "echo $WORD", env={"WORD": "one"})
    call(project)
    flow = project.map / "core/say/flow.toml"
    status = flow.stat()
    flow.write_bytes(flow.read_bytes().replace(b"one", b"two"))
    os.utime(flow, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert call(project)[0].out == "two\n"
    flow.write_bytes(flow.read_bytes().replace(b"WORD", b"PATH"))
    for _ in range(2):
        result, _ = call(project)
        assert result.code == 1 and "PATH and SWAW_* cannot be set" in result.err


def test_a_verdict_holds_for_one_kind_of_document(project):
    project.sh("core/say")
    call(project)
    project.write(
        project.map / "core/flow.toml", (project.map / "core/say/skill.toml").read_bytes()
    )
    assert "only skill.toml chooses what runs" in call(project)[0].err


@pytest.mark.slow
@pytest.mark.parametrize("content", [b"", b"\xff\0" * 50, b"0" * 1_000_000, None], ids=range(4))
def test_a_damaged_file_costs_only_time(project, content):
    project.sh("core/say", "echo one")
    if content is None:
        verdict_file(project).mkdir(parents=True)
    else:
        project.write(verdict_file(project), content)
    assert call(project)[0].out == "one\n"


def test_a_spelling_that_only_the_validator_knows_gets_no_verdict(project):
    raw = flow_bytes({"relationships": {"helps": "../helloworld"}, "when": {"platform": "macos"}})
    for _ in range(2):
        with parsing.using_verdicts(Layout(str(project.home))):
            assert parsing._parse(parse_flow, unvalidated.flow_values, raw) == parse_flow(raw)
    assert not verdict_file(project).exists()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"requires": ["../a", "../a", "../b"], "validates-with": "../c", "order": "none"},
        {"timeout": 5, "retries": 2, "retry-delay": "1s", "pools": {"db": 1}, "local": True},
        {"env": {"B": "1", "A": "2"}, "secrets": "A", "when": {"platform": "linux"}},
        {"status": "check", "cleanup": "../down", "path-args": [1, "-o"], "cache": False},
        {"cache": True, "sources": "src", "outputs": {"a": "a", "b": {"collect": "dist/"}}},
        {"cache": {"env": "CC"}, "inputs": {"a": {"from": "../a", "output": "a"}}},
    ],
)
def test_the_usual_spellings_need_no_validator(keys):
    raw = flow_bytes(keys)
    assert repr(unvalidated.flow_values(raw)) == repr(parse_flow(raw))


def test_no_verdict_outlives_an_upgrade(project, monkeypatch):
    layout = Layout(str(project.home))
    earlier = Verdicts(layout)
    earlier.add("kind", b"bytes")
    earlier.save()
    assert Verdicts(layout).accepts("kind", b"bytes")
    monkeypatch.setattr(verdicts, "_rules", lambda: b"later")
    assert not Verdicts(layout).accepts("kind", b"bytes")


def test_only_the_newest_verdicts_are_kept(project):
    layout = Layout(str(project.home))
    many = Verdicts(layout)
    for number in range(5000):
        many.add("kind", b"%d" % number)
    many.save()
    kept = Verdicts(layout)
    assert (kept.accepts("kind", b"0"), kept.accepts("kind", b"4999")) == (False, True)
