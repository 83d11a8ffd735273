"""`swaw`, `swaw NAME` and `swaw run NAME...`."""

import asyncio
import os

import pytest

from tests.support import states

PROJECT = """
    env-file = ".env"
    path = ["tools"]

    [tasks]
    lint = "echo linting"
    ci = { requires = ["lint", "test"] }
    qa = { steps = ["lint", "test"] }

    [tasks.build]
    help = "Build the site"
    dir = "web"
    run = "bundle && cp -r static dist/"
    sources = ["web", "!web/node_modules"]
    outputs = ["web/dist"]

    [tasks.test]
    run = "printf '<%s>' tested"
    requires = ["build"]

    [tasks."deploy/site"]
    run = 'echo "$target $TOKEN $(ls "$SWAW_INPUT_BUILD")"'
    inputs = ["build"]
    params.target = { choices = ["staging", "prod"], default = "staging", help = "Where to" }
"""


def write_project(project):
    project.tasks(PROJECT)
    project.write(".env", "TOKEN=t0\n")
    project.write("web/static/a.css", "a")
    project.write("tools/bundle", "#!/bin/sh\nmkdir -p dist; echo bundled\n").chmod(0o755)


def test_a_whole_project_in_one_file(either_clone):
    write_project(either_clone)
    tested = either_clone.swaw("test", "--", "-k", "log in", cwd=either_clone.root / "web")
    assert (tested.code, tested.out) == (0, "<tested><-k><log in>")
    assert "[core/build] bundled" in tested.err
    both = either_clone.swaw("run", "lint", "deploy/site", "target=prod")
    assert "[core/lint] linting\n" in both.out
    assert "[core/deploy/site] prod t0 static\n" in both.out
    record = either_clone.record()
    assert states(record["nodes"]) == {
        "build": "succeeded/cached",
        "lint": "succeeded",
        "site": "succeeded",
    }
    assert record["targets"] == ["core/lint", "core/deploy/site"]
    assert "run lint deploy/site" in either_clone.out("runs", "list")


def test_the_list_is_aligned_and_runs_nothing(clone):
    write_project(clone)
    assert clone.out().splitlines() == [
        "lint                   $ echo linting",
        "ci                     lint + test",
        "qa                     lint, then test",
        "build                  Build the site",
        "test                   $ printf '<%s>' tested",
        """deploy/site            $ echo "$target $TOKEN $(ls "$SWAW_INPUT_BUILD")\"""",
        "  target=staging|prod  Where to (default: staging)",
    ]
    assert clone.out("run") == clone.out()
    assert clone.call("--json").json["tasks"][5]["params"]["target"]["default"] == "staging"
    assert "target=staging|prod" in clone.out("run", "deploy/site", "--help")
    assert "--fail-fast" in clone.out("run", "--help")
    assert clone.run_ids() == []
    assert not (clone.root / "web/dist").exists()


def test_parameters_of_every_task_are_listed_once(clone):
    clone.tasks('params.mode = "dev"\n[tasks]\na = "true"\nb = { run = "true", params.n = 1 }')
    assert [line.split()[0] for line in clone.out().splitlines()] == [
        *("a", "b", "n=INT", "(every", "mode=STRING"),
    ]


def test_one_named_task_has_stdout_and_the_exit_code(clone):
    clone.tasks("""
        [tasks]
        before = "echo early"
        own = { run = 'printf "a\\\\r\\\\0b"; printf oops >&2; exit 7', requires = "before" }
        blocked = { run = "true", requires = "own" }
        killed = "kill -TERM $$; sleep 9"
    """)
    for mode in ("prefixed", "grouped"):
        result = clone.call("own", "--output", mode)
        assert (result.code, result.stdout) == (7, b"a\r\0b")
        assert "[core/before] early" in result.err
        assert "[core/own] oops" not in result.err
    assert clone.call("own", "--json").json["nodes"]["core/own"]["exitCode"] == 7
    assert clone.call("runs", "resume", "last").code == 7
    assert clone.call("blocked").code == clone.call("before", "own").code == 1
    assert clone.call("killed").code == 143


def test_a_callable_stands_for_itself_and_a_category_for_all_beneath(clone):
    clone.tasks("""
        [tasks]
        deploy = "true"
        "deploy/prod" = "false"
        "db/create" = "true"
        "db/seed" = "true"
    """)
    assert clone.out("deploy", "-n").startswith("run deploy: 1 callable")
    assert "db/create + db/seed" in clone.out("db", "--help")
    assert clone.run_ids() == []
    assert list(clone.tree("deploy")) == ["core/deploy"]
    assert list(clone.tree("run", "core/deploy", "deploy/")) == ["core/deploy"]
    assert list(clone.tree("db")) == ["core/db/create", "core/db/seed"]
    assert states(clone.tree("db", "--skip", "db/seed"))["seed"] == "skipped/requested"
    assert list(clone.tree("core/deploy/.tree")) == ["core/deploy", "core/deploy/prod"]


def test_run_works_on_any_map(project):
    project.sh("core/ci/build", "echo built", order="parent-success")
    project.sh("core/ci/build/docs")
    project.sh("core/ci/test", "echo tested", requires="../build")
    project.flow("books/all", includes="core/ci/test")
    assert project.call("helloworld", "--", "you").out.startswith("Hello, you")
    assert project.call("run", "ci/test").out == "tested\n"
    assert list(project.tree("run", "books/all")) == ["core/ci/build", "core/ci/test"]
    project.refused("run", "ci/test", "--closed", code="outside-selection")
    project.refused("run", "ci/tset", code="unknown-node", says="did you mean ci/test?")
    project.refused("run", "ci/.tree", says="swaw core/ci/.tree")
    project.refused("run", code="usage")
    project.refused(code="usage")
    plan = asyncio.run(project.open().plan(["ci/build/docs", "ci/build"]))
    assert [edge[:3] for edge in plan.edges] == [
        ("core/ci/build", "core/ci/build/docs", "structure")
    ]


def test_a_single_node_keeps_its_meaning(clone):
    clone.tasks("""
        [tasks]
        first = "false"
        second = { run = "echo", requires = "first" }
    """)
    result = clone.call("core/second", "a=b", "--json")
    assert (result.code, result.out) == (0, "a=b --json\n")
    assert "runs alone" in result.err


def test_a_command_that_hides_a_task_says_so(clone):
    clone.tasks('[tasks]\ncheck = "echo mine"\nhelp = "echo mine"\nruns = "true"')
    for words in (["check"], ["help"], []):
        result = clone.call(*words)
        assert "mine\n" not in result.out.replace("$ echo mine", "")
        assert f"swaw run {words[0] if words else 'runs'}" in result.err
    ran = clone.call("run", "check")
    assert ran.out == "mine\n"
    assert "hides" not in ran.err + clone.call("find", "x").err


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["tset"], "did you mean `swaw test`?"),
        (["deploy:site"], "did you mean `swaw run deploy/site`?"),
        (["deploy/site"], "swaw run deploy/site"),
        (["chekc"], "did you mean `swaw check`?"),
        (["test", "login"], "arguments go after --"),
        (["test", "-k", "login"], "arguments go after --"),
        (["target=prod"], "name a task"),
    ],
)
def test_a_mistyped_line_gets_the_next_step(clone, words, says):
    write_project(clone)
    clone.refused(*words, says=says)


def test_names_parameters_and_choices_complete(clone):
    write_project(clone)

    def offered(line):
        lines = clone.out("complete", f"--line=swaw {line}").splitlines()
        return [one.partition("\t")[0] for one in lines]

    assert offered("l") == ["lint"]
    assert offered("lint t") == ["test"]
    assert "deploy/site" in offered("run d")
    assert offered("run deploy/site t") == ["target=", "test"]
    assert offered("run lint deploy/site target=p") == ["target=prod"]
    assert offered("core/deploy/.tree --param target=") == ["target=staging", "target=prod"]
    assert clone.run_ids() == []
    clone.tasks("[tasks")
    assert "runs" in offered("ru")


@pytest.mark.slow
def test_a_task_may_call_swaw(either_clone):
    either_clone.tasks("""
        [tasks]
        outer = "swaw inner -- a && cd sub && swaw inner"
        inner = "echo here"
    """)
    either_clone.write("sub/swaw.toml", '[tasks]\ninner = "echo there"\n')
    either_clone.write("bin/swaw", '#!/bin/sh\nexec python -m swaw_async --no-host "$@"\n').chmod(
        0o755
    )
    path = f"{either_clone.root / 'bin'}{os.pathsep}{either_clone.env['PATH']}"
    assert either_clone.swaw("outer", env={"PATH": path}).out == "here a\nthere\n"


def test_an_exported_home_does_not_silently_stand_in_for_this_project(clone, tmp_path):
    clone.tasks('[tasks]\ntest = "echo far"')
    here = tmp_path / "other"
    here.mkdir()
    (here / "swaw.toml").write_text('[tasks]\ntest = "echo near"')
    result = clone.call("test", cwd=here, env={"SWAW_HOME": str(clone.home)})
    assert result.out == "far\n"
    assert f"SWAW_HOME is set, so {here / 'swaw.toml'} is not used" in result.err
