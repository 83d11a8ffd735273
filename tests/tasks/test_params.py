"""Parameters: their values, where those go, and that they stay text."""

import asyncio
import shutil

import pytest

from tests.support import states

AWKWARD = [
    "$(touch x)",
    "`touch x`",
    "'; touch x; '",
    '"',
    "*",
    "l1\nl2",
    "../..",
    "$v",
    "a=b",
    "é",
]


def declare(project, declaration, script='printf %s "$v"', more=""):
    project.tasks(f"[tasks.t]\nrun = '{script}'\nparams.v = {declaration}\n{more}")


@pytest.mark.parametrize(
    ("declaration", "given", "seen"),
    [
        ('"a"', None, "a"),
        ("{}", "", ""),
        ("3", "+010", "10"),
        ("0.5", "1e-3", "1e-3"),
        ("{ choices = [1, 2.5] }", "1.0", "1.0"),
        ("false", "Yes", "true"),
        ('{ type = "bool", default = true }', None, "true"),
        ('{ choices = ["3.10", "3.11"] }', "3.10", "3.10"),
    ],
)
def test_a_value_reaches_the_module(clone, declaration, given, seen):
    declare(clone, declaration)
    assert clone.out("t", *([] if given is None else [f"v={given}"])) == seen


@pytest.mark.parametrize(
    ("declaration", "words", "code", "says"),
    [
        ('{ help = "Who", env = "V" }', [], "missing-param", "(Who); give v=VALUE"),
        ("1", ["v=1.5"], "invalid-param", "is no int"),
        ("1", ["v=١"], "invalid-param", "is no int"),
        ("1.0", ["v=nan"], "invalid-param", "is no float"),
        ("1.0", ["v=1e999"], "invalid-param", "is no float"),
        ("true", ["v=maybe"], "invalid-param", "is no bool"),
        ('{ choices = ["prod"] }', ["v=pord"], "invalid-param", "did you mean 'prod'?"),
        ('"a"', ["v=" + "x" * 70_000], "invalid-param", "longer than"),
        ('"a"', ["vv=b"], "unknown-param", "did you mean 'v'?"),
        ('"a"', ["v=b", "v=c"], "usage", "two values"),
        ('"a"', ["--", "v=b"], "usage", "put it before --"),
        ('"a"', ["--param", "v"], "usage", "NAME=VALUE"),
        ('{ choices = ["a"], default = "b" }', [], "invalid-document", "not among its choices"),
        ('{ type = "string", default = 3.10 }', [], "invalid-document", "put it in quotes"),
        ("{ defualt = 1 }", [], "invalid-document", "did you mean 'default'?"),
        ("{ default = 1, arg = 2 }", [], "invalid-param", "nothing stands before it"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_value_is_refused_before_the_run(clone, declaration, words, code, says):
    declare(clone, declaration)
    clone.refused("t", *words, code=code, says=says)


def test_values_stay_text(clone):
    declare(clone, "{ arg = 1 }", 'printf "%s|%s|%s" "$v" "$1" "$E"', 'env.E = "<${v}$other>"')
    for value in AWKWARD:
        assert clone.out("t", f"v={value}") == f"{value}|{value}|<{value}$other>"
    assert not (clone.root / "x").exists()


def test_a_value_is_no_glob(clone):
    declare(clone, "{}", "echo ran", 'sources = ["${v}"]\noutputs = []')
    clone.write("a", "1")
    for name in ("*", "{a,b}", "[a]", "!a", "?", "x\\{a,b}"):
        clone.refused("t", f"v={name}", code="missing-source")
    for number, name in enumerate(("*", "{a,b}", "[a]", "!a", "x\\{a,b}")):
        clone.write(name, "1")
        clone.out("t", f"v={name}")
        clone.write("a", str(number + 2))
        assert states(clone.tree("t", f"v={name}")) == {"t": "succeeded/cached"}
        clone.write(name, "2")
        assert states(clone.tree("t", f"v={name}")) == {"t": "succeeded"}


@pytest.mark.parametrize("key", ['outputs = ["out/$v"]', 'sources = ["out/$v"]', 'dir = "out/$v"'])
def test_a_value_cannot_lead_a_path_out_of_its_place(clone, key):
    declare(clone, "{}", "true", key)
    clone.write("out/keep", "1")
    emptying = {"outputs": ["", ".", "./"], "sources": [""], "dir": []}[key.split()[0]]
    for value in ("../..", "..", "a/../../src", "/etc", "..\\x", *emptying):
        problem = clone.problem("t", f"v={value}", code="invalid-param")
        assert problem["line"] == 4


def test_a_value_after_a_path_cannot_leave_that_directory(clone):
    declare(clone, "{}", "true", 'dir = "$top/$v"\nparams.top = { type = "path" }')
    clone.write("a/b/keep", "")
    clone.out("t", "top=a", "v=b")
    clone.refused("t", "top=a", "v=..", code="invalid-param")


def test_a_node_alone_sees_the_output_that_a_prerequisites_value_names(clone):
    clone.tasks("""
        [tasks]
        gen = { run = 'cp in "$v"', outputs = "$v", params.v = "made" }
        use = { run = "cat made", requires = "gen", sources = "swaw.toml", outputs = [] }
    """)
    for content in ("1", "2"):
        clone.write("in", content)
        clone.out("gen")
        assert clone.out("core/use") == content


def test_each_value_has_its_own_cached_output(clone):
    keys = 'sources = ["in"]\noutputs = ["out/$v.txt"]\ndir = "out"'
    declare(clone, "{}", 'echo "$v" >"$v.txt"', keys)
    clone.write("in", "1")
    clone.write("out/keep", "")
    for value in ("a", "* b"):
        assert states(clone.tree("t", f"v={value}")) == {"t": "succeeded"}
    (clone.root / "out/a.txt").unlink()
    assert states(clone.tree("t", "v=a")) == {"t": "succeeded/cached"}
    assert (clone.lines("out/a.txt"), clone.lines("out/* b.txt")) == (["a"], ["* b"])
    assert clone.call("check").code == 0


def test_a_path_is_absolute_and_counts_with_its_content(clone, tmp_path):
    declaration = '{ type = "path", default = "top.txt", arg = 1 }'
    declare(clone, declaration, 'cat "$1"', 'sources = "swaw.toml"\noutputs = []')
    clone.write("top.txt", "top")
    sub = clone.write("sub/top.txt", "sub").parent
    assert clone.out("t", cwd=sub) == "top"
    assert clone.out("t", "v=top.txt", cwd=sub) == "sub"
    assert clone.out("t", "v=~/top.txt", env={"HOME": str(sub)}) == "sub"
    clone.write("sub/top.txt", "new")
    assert clone.out("t", "v=sub/top.txt") == "new"
    copy = shutil.copytree(clone.root, tmp_path / "copy", symlinks=True)
    assert states(clone.tree("t", "v=sub/top.txt", cwd=copy)) == {"t": "succeeded/cached"}
    declare(clone, '{ type = "path" }', 'echo >"$v"', 'outputs = ["$v"]')
    assert list(clone.tree("t", "v=../made", cwd=sub)["core/t"]["outputs"]) == ["v"]
    clone.refused("t", f"v={tmp_path / 'outside'}", code="invalid-param")


def test_parameters_as_arguments(clone):
    clone.tasks("""
        [tasks.t]
        run = "printf '<%s>'"
        params.level = { default = 1, arg = "--level" }
        params.second = { default = "b", arg = 2 }
        params.first = { default = "a", arg = 1 }
        params.plain = "p"
        params.loud = { default = false, arg = "-v" }
        params.mode = { default = "m", arg = "--mode=" }
    """)
    declared = clone.call("--json").json["tasks"][0]["params"]
    assert list(declared) == ["level", "second", "first", "plain", "loud", "mode"]
    assert clone.out("t") == "<a><b><--level><1><--mode=m>"
    assert clone.out("t", "loud=1", "--", "x") == "<a><b><--level><1><-v><--mode=m><x>"


def test_a_value_goes_to_every_participant_that_declares_it(project):
    project.flow("core/ci", params={"mode": {"default": "debug", "env": "MODE"}})
    project.sh("core/ci/a", 'echo "a $mode" >>"$P/log"')
    project.sh("core/ci/b", 'echo "b $mode" >>"$P/log"', requires="../a", params={"mode": "own"})
    project.sh("core/other", 'echo "other $mode" >>"$P/log"', requires="core/ci/b")
    project.tree("core/other/.tree", env={"MODE": "env"})
    project.tree("core/other/.tree", "--param", "mode=given", env={"MODE": "env"})
    project.call("--param", "mode=alone", "core/ci/a")
    asyncio.run(project.open().run(["ci/a"], params={"mode": 3}))
    assert project.lines("log") == [
        *("a env", "b own", "other "),
        *("a given", "b given", "other "),
        *("a alone", "a 3"),
    ]
    assert "with mode=x" in project.call("core/ci/.plan", "--param", "mode=x").out


def test_resume_and_replay_keep_the_values(clone):
    def write(default):
        clone.tasks(f"""
            params = {{ a = {{}}, b = {{ env = "B" }}, c = "{default}", d = {{ type = "path" }} }}
            [tasks]
            t = 'echo "$a $b $c $d"; test -e ok'
        """)

    write("old")
    sub = clone.write("sub/file", "").parent
    expected = f"1 2 old {sub / 'file'}\n"
    assert clone.call("t", "a=1", "d=file", env={"B": "2"}, cwd=sub).out == expected
    assert clone.events()[0]["call"]["nodeParams"]["core/t"]["c"] == "old"
    write("new")
    clone.write("ok", "")
    assert clone.out("runs", "resume", "last") == expected
    assert clone.out("runs", "replay", "last", env={"B": "other"}) == expected


@pytest.mark.slow
def test_a_condition_sees_a_value_in_a_resident_host_too(either_clone):
    declare(either_clone, '"staging"', "echo ran", 'when.env.v = "prod"')
    calls = (["t"], ["t", "v=prod"], ["t"])
    assert [either_clone.swaw(*words).out for words in calls] == ["", "ran\n", ""]


def test_a_secret_cannot_be_a_parameter(clone):
    env = {"API_TOKEN": "hunter2hunter2"}
    declare(clone, '{ env = "API_TOKEN" }', more='secrets = ["*_TOKEN"]')
    assert "hunter2" not in str(clone.refused("t", code="secret-param", env=env))
    declare(clone, '"a"', more='secrets = ["v"]')
    clone.refused("t", code="secret-param")
    for declaration in ('"a"', "1", '{ choices = ["a"] }'):
        declare(clone, declaration, more='secrets = ["*_TOKEN"]')
        refusal = clone.refused("t", "v=Bearer hunter2hunter2", code="secret-param", env=env)
        assert "hunter2" not in str(refusal)


def test_a_name_that_is_no_parameter_gets_a_warning(clone):
    declare(clone, '"a"', "true", 'env = { A = "$HOME/x", B = "$2b$10$xyz" }')
    warnings = [line for line in clone.call("t").err.splitlines() if "WARNING" in line]
    assert len(warnings) == 1
    assert "swaw.toml:4: $HOME in env.A stays as it is written" in warnings[0]


def test_habits_from_other_tools_get_a_warning(clone):
    declare(clone, '"a"', "echo {{ v }}")
    assert 'swaw.toml:2: {{ v }} is not replaced in a script; write "$v"' in clone.call("t").err
    declare(clone, '"a"', "true", 'env-file = ".env.$v"')
    assert "$v in env-file stays as it is written" in clone.call("t").err
    assert "put --param v=... before the target" in clone.call("core/t", "v=b").err
