"""`skill.toml` and `flow.toml`, as people and their editors save them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swaw_async import Refusal
from swaw_async.protocol.durations import parse_duration
from swaw_async.protocol.flow import FlowDocument, parse_flow
from swaw_async.protocol.skill_document import parse_skill

SKILL = """schema = "swaw.harness.skill/v2"
module = "swaw/core/exec"
version = "1.*"
executable = "exec"
arguments = ["sh", "-c", "echo $0 $WORD", "héllo"]
"""
HEAD = 'schema = "swaw.async.flow/v1"\n'
FLOW = HEAD + 'env = { WORD = "世界" }\n'

ORDINARY = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "notepad": lambda text: text.replace("\n", "\r\n").strip().encode("utf-8-sig"),
    "stray spaces": lambda text: (
        "\n \n  " + text.replace("\n", " \t\n\t").replace(" = ", "=  ")
    ).encode(),
    "comments": lambda text: ("# 说明 — пояснение\n" + text.replace("\n", "  # «a»\n")).encode(),
    "single quotes": lambda text: text.replace('"', "'").encode(),
}
REFUSED = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "saved as UTF-16": lambda text: text.encode("utf-16-le"),
    "is saved as UTF-16": lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "another encoding": lambda text: text.encode("gbk"),
    "bare carriage return": lambda text: text.replace("\n", "\r").encode(),
    "NO-BREAK SPACE": lambda text: text.replace(" = ", "\xa0= ").encode(),
    "LEFT DOUBLE QUOTATION MARK": lambda text: text.replace('= "', "= “").encode(),
    "FULLWIDTH EQUALS SIGN": lambda text: text.replace("=", "＝").encode(),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_file_means_the_same_in_every_form(project, form):
    project.write(project.map / "core/t/skill.toml", ORDINARY[form](SKILL))
    project.write(project.map / "core/t/flow.toml", ORDINARY[form](FLOW))
    assert project.call("core/t").out == "héllo 世界\n"


@pytest.mark.parametrize("says", REFUSED)
@pytest.mark.parametrize(
    ("name", "text"), [("skill.toml", SKILL), ("flow.toml", FLOW)], ids=["s", "f"]
)
def test_any_other_form_is_refused_by_name(project, name, text, says):
    project.sh("core/t")
    file = project.write(project.map / "core/t" / name, REFUSED[says](text))
    project.refused("core/t", code="invalid-document", says=[says, f"{file}:"])


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("skill/v2", "skill/v1", "skill.toml:1: schema = 'swaw.harness.skill/v1' is not valid"),
        ("swaw/core/exec", "core/exec", "three parts"),
        ("swaw/core/exec", "swaw/core/exec ", "ends with a space"),
        ("swaw/core/exec", "Swaw/core/exec", "write 'swaw'"),
        ('"1.*"', '"0.*"', "skill.toml:3: version = '0.*' is not valid: major version 0"),
        ('"1.*"', '"01.0.0"', "leading zeros"),
        ('"1.*"', '"*"', "write 1.2.3"),
        ('"1.*"', '"１.*"', "write 1.2.3"),
        ('"1.*"', "1.0", "write text in quotes"),
        ('= "exec"', '= "../exec"', "not a legal name"),
        ('executable = "exec"\n', "", "'executable' is missing"),
        ("arguments", "argumnets", "did you mean 'arguments'?"),
        ("arguments", 'requires = "x"\narguments', "move it to flow.toml"),
        ("arguments", 'module = "a/b/c"\narguments', "skill.toml:5"),
        ('"héllo"', "5", "arguments (item 4)"),
        ('"héllo"', '"\\u0000"', "NUL"),
        ('"héllo"', '"C:\\dir"', "single quotes"),
        pytest.param('"héllo"', f'"{"é" * 2049}"', "4,096 bytes", id="long"),
        pytest.param('"héllo"', '"x",' * 62, "keep to 64", id="many"),
        pytest.param('"héllo"', "[" * 5000 + "]" * 5000, "nested", id="deep"),
        pytest.param("arguments", "#" * 16384 + "\narguments", "16 KiB", id="large"),
        ('"sh", "-c", "echo $0 $WORD", "héllo"', "", "must name its PROGRAM"),
        ('"sh", "-c", "echo $0 $WORD", "héllo"', '"-C", "."', "must name its PROGRAM"),
    ],
)
def test_a_wrong_skill_is_refused(project, old, new, says):
    project.write(project.map / "core/t/skill.toml", SKILL.replace(old, new))
    project.refused("core/t", code="invalid-document", says=says)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('require = "../a"', "flow.toml:2: unknown key 'require'; did you mean 'requires'?"),
        ('depends_on = "../a"', "did you mean 'requires'?"),
        ('precedes = "../a"', "validates-with, supplies-to"),
        ("retry_delay = 1", "did you mean 'retry-delay'?"),
        ('executable = "x"', "only skill.toml chooses"),
        ('order = "parent"', "'parent-success' or 'none'"),
        ("requires = [1]", "text in quotes"),
        ('timeout = "ten minutes"', "not a duration"),
        ("timeout = 0", "above 0"),
        ("timeout = nan", "out of range"),
        ("timeout = true", "not a duration"),
        ('retries = "2"', "whole number without quotes"),
        ("retries = -1", "greater than or equal to 0"),
        ("pools = { db = 0 }", "pools.db"),
        ('env = { PATH = "/x" }', "PATH and SWAW_*"),
        ('env = { swaw_node = "x" }', "PATH and SWAW_*"),
        ("env = { N = 1 }", "env.N has the wrong type"),
        ('when = { platform = "linxu" }', "linux, darwin or windows"),
        ('when = { os = "linux" }', "the keys are platform, env"),
        ("path-args = [0]", "position from 1"),
        ('kind = "metod"', "did you mean 'method'?"),
        ('[when]\nrequires = "../a"', "move it above the [when] table"),
        pytest.param("#" * 1024 * 1024, "1,024 KiB", id="large"),
    ],
)
def test_a_wrong_flow_is_refused(project, text, says):
    project.sh("core/t")
    project.write(project.map / "core/t/flow.toml", HEAD + text)
    project.refused("core/t", code="invalid-document", says=says)


def test_a_flow_needs_its_schema(project):
    project.sh("core/t")
    project.write(project.map / "core/t/flow.toml", "")
    project.refused("core/t", says=f"begin with {HEAD.strip()}")


def test_keys_are_refused_where_they_would_do_nothing(project):
    project.sh("core/t/a")
    project.flow("core/t", cleanup="./a")
    project.refused("core/t/a", code="invalid-document", says="this node is a category")
    project.flow("other/book", includes="core/helloworld", timeout=5)
    project.refused("other/book/.tree", code="invalid-document", says="only kind, steps and verbs")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1.5s", 1.5), ("2h30m", 9000), ("10m", 600), (7, 7), ("250ms", 0.25), ("3", 3)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


VALUES = st.recursive(
    st.sampled_from(
        ['"a"', '""', "1", "-1", "1e999", "true", "1979-05-27", '"\\u0000"', "9" * 400]
    ),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.tuples(st.sampled_from(["a", "env", "path", "from", "order", '""']), inner).map(
            lambda pair: f"{{ {pair[0]} = {pair[1]} }}"
        )
    ),
    max_leaves=4,
)


@settings(max_examples=600)
@given(
    st.sampled_from(FlowDocument.known_keys()[1:]),
    VALUES,
    st.binary(max_size=3),
    st.integers(0, 150),
)
@pytest.mark.slow
def test_no_input_raises_anything_but_a_refusal(key, value, noise, place):
    flow = f"{HEAD}{key} = {value}\n".encode()
    for parse, raw in ((parse_flow, flow), (parse_skill, SKILL.encode())):
        for variant in (raw, raw[:place] + noise + raw[place:], raw[:place]):
            try:
                parse(variant)
            except Refusal as refusal:
                assert refusal.code == "invalid-document" and str(refusal)
