"""What the fingerprint covers, for the cache and for a resume alike."""

import json
import sys

import pytest

from swaw_async.system import inotify
from tests.supervisor.data.helpers import (
    cached,
    entries,
    in_project,
    is_hit,
    misses,
    program,
    resume,
    state,
)
from tests.support import states


def test_the_program_that_exec_finds_is_covered(project):
    project.exec("core/c", "checker", cache=True)
    first, same = program(project, "v1/checker", ":"), program(project, "copy/checker", ":")
    assert [is_hit(project, env=first), is_hit(project, env=same)] == [False, True]
    assert state(project, env=program(project, "v2/checker", "exit 3")) == "failed/exit"
    assert misses(project) == {"core/c": "program checker changed"}


def test_tools_are_covered_and_a_missing_one_is_mentioned(project):
    project.sh("core/c", cache={"tools": "helper"})
    assert "cache.tools names helper, which is not on PATH" in project.call("core/c").err
    for version in "12":
        env = program(project, "bin/helper", f": {version}")
        assert [is_hit(project, env=env), is_hit(project, env=env)] == [False, True]


def test_wildcards_cover_variables_and_mask_secrets(project):
    flow = {"cache": {"env": "APP_*"}, "secrets": "*_TOKEN", "env": {"OWN_TOKEN": "own-value"}}
    project.sh("core/c", 'echo "$APP_URL $A_TOKEN $OWN_TOKEN"', **flow)
    for url in ("staging", "live", "staging"):
        shown = project.call("core/c", env={"APP_URL": url, "A_TOKEN": "made-up"}).out
        assert shown == f"{url} *** ***\n"
    assert is_hit(project, env={"APP_URL": "live", "APPLE": "1"})
    assert not is_hit(project, env={"APP_URL": "live", "APP_MORE": ""})
    assert "own-value" not in project.call("core/c/.plan", "--json").out


def test_the_callers_directory_and_a_directory_argument_are_covered(project):
    project.sh("core/here", 'cat "$SWAW_CALLER_DIR/x"', cache={"env": "SWAW_CALLER_DIR"})
    project.exec("core/list", "ls", cache=True, path_args=[1])
    for name in "ab":
        directory = project.write(f"{name}/x", name).parent
        assert project.call("core/here", cwd=directory).out == name
    for change, listed in [(int, "x"), ((directory / "empty").mkdir, "empty x")]:
        change()
        results = [project.call("core/list", ".", cwd=directory) for _ in range(2)]
        assert [one.out.split() for one in results] == [listed.split()] * 2
        assert ["did not run: cached" in one.err for one in results] == [False, True]


def compile_and_use(project, **flow):
    project.write("src", "code\n# one\n")
    outputs = {"out": "out", "index": "index"}
    script = "grep -v '#' $P/src > out; grep -c '# index' $P/src > index || :"
    cached(project, script, "core/make", sources="src", outputs=outputs)
    inputs = {"made": {"from": "../make", "output": "out"}}
    cached(project, "cp $SWAW_INPUT_MADE out", inputs=inputs, **flow)
    state(project)


@pytest.mark.parametrize(
    ("source", "flow", "stays_a_hit"),
    [
        ("code\n# two\n", {}, True),
        ("other code\n", {}, False),
        ("code\n# index\n", {}, False),
        ("code\n# two\n", {"requires": "../make"}, False),
    ],
)
def test_through_inputs_only_the_outputs_upstream_count(project, source, flow, stays_a_hit):
    compile_and_use(project, **flow)
    project.write("src", source)
    assert is_hit(project) == stays_a_hit


def test_a_resume_is_cut_off_early_too(project):
    compile_and_use(project, cache=False)
    project.write("src", "code\n# two\n")
    assert resume(project) == (
        {"make": "succeeded", "c": "succeeded/resumed"},
        {"core/make": "source src changed"},
    )


def test_a_resume_reruns_what_has_changed_and_says_why(project):
    settings = project.write("settings", "1")
    project.sh("core/p/variable", cache={"env": "CC"})
    project.exec("core/p/file", "cat", str(settings))
    project.exec("core/p/program", "tool")
    project.sh("core/p/after", requires="../variable")
    project.exec("core/p/loose", "-C", ".", "true")
    project.sh("core/p/edited"), project.sh("core/p/forced"), project.sh("core/p/same")
    project.tree("core/p/.tree", env={"CC": "gcc", **program(project, "bin/tool", ": 1")})
    settings.write_text("2")
    project.sh("core/p/edited", ": 2")
    env = {"CC": "clang", **program(project, "bin/tool", ": 2")}
    result = project.call("runs", "resume", "last", "--rerun", "core/p/forced", env=env)
    expected = {
        "variable": "variable CC changed",
        "file": f"file {settings} changed",
        "program": "program tool changed",
        "after": "its prerequisite core/p/variable has run since",
        "loose": "it works in the project and has no sources; add them, or give --reuse-all",
        "edited": "the arguments changed",
        "forced": "--rerun names it",
    }
    for name, why in expected.items():
        assert f"Ran again 1 ({why}): core/p/{name}\n" in result.err
        assert f"ran again: {why}\n" in project.call("runs", "show", "last").out
    assert result.err.endswith(" (1 reused)\n")


def test_a_file_that_an_uncached_node_names_and_writes_does_not_make_it_run_again(project):
    project.exec("core/c", "sh", "-c", 'echo ran >> "$0"', str(project.root / "log"))
    state(project)
    project.write("log", "more")
    assert [resume(project)[0]["c"] for _ in range(2)] == ["succeeded/resumed"] * 2


@pytest.mark.parametrize(
    ("script", "flow", "expected"),
    [(":", {}, "succeeded/resumed"), (":", {"cache": {"env": "CC"}}, "succeeded")],
)
def test_a_run_that_recorded_no_facts_reruns_what_it_cannot_prove(project, script, flow, expected):
    project.exec("core/c", "/bin/sh", "-c", script, **flow)
    state(project, "--no-cache")
    events = [
        {k: v for k, v in one.items() if k not in ("facts", "basis")} for one in project.events()
    ]
    journal = next(project.runs.glob("*/events.jsonl"))
    journal.write_text("".join(json.dumps(one) + "\n" for one in events))
    assert resume(project)[0] == {"c": expected}


UNSTEADY = [
    "cp -p src/a kept; echo 2 > src/a; cp -p kept src/a",
    "echo 2 > src/b; rm src/b",
    "mkdir src/d; echo 2 > src/d/b; rm -r src/d",
    "mv src/a kept; mv kept src/a",
]


@pytest.fixture(params=["inotify", "times"])
def any_watch(request, monkeypatch):
    """Each way of noticing a file that came and went."""
    if request.param == "times":

        def unavailable():
            raise OSError

        monkeypatch.setattr(inotify, "_queue", unavailable)


@pytest.mark.parametrize("meanwhile", UNSTEADY)
def test_a_result_whose_sources_changed_is_neither_stored_nor_resumed(
    project, any_watch, meanwhile
):
    project.write("src/a", "1\n")
    # File times advance in steps, and the change must fall into a later one.
    in_project(project, f"sleep 0.03; {meanwhile}; touch dist")
    assert (state(project), entries(project)) == ("succeeded", [])
    found, why = resume(project)
    assert found == {"c": "succeeded"} and why["core/c"].endswith("changed while it ran")


def test_nothing_is_stored_after_a_prerequisite_whose_sources_changed(project):
    project.write("src/a", "1\n")
    project.sh("core/first", "echo 2 > $P/src/b; rm $P/src/b", sources="src")
    project.sh("core/set/second", requires="core/first")
    cached(project, requires="../set")
    assert (state(project), entries(project)) == ("succeeded", [])
    assert misses(project)["core/c"].startswith("it requires core/first (source src/")


def test_a_nodes_own_output_is_no_source(project, any_watch):
    project.write("src/a", "1")
    in_project(project, "rm -rf src/dist; mkdir src/dist; cp src/a src/dist", "src/dist")
    assert [is_hit(project), is_hit(project)] == [False, True]
    project.write("src/a", "2")
    assert [is_hit(project), is_hit(project)] == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not tell the names")
def test_files_that_come_and_go_are_no_matter_unless_they_are_sources(project):
    project.write("a.c", "1")
    script = "touch x.tmp; rm x.tmp; mkdir new; mv new .tool-cache; ln a.c dist"
    in_project(project, script, sources="**/*.c")
    assert [is_hit(project), is_hit(project)] == [False, True]


def test_an_output_that_sources_spell_out_is_read_as_well(project):
    project.write("count", "")
    in_project(project, "echo x >> count", "count", sources="count")
    assert [is_hit(project) for _ in range(3)] == [False] * 3
    assert len(project.lines("count")) == 3


def test_a_failure_without_the_cache_removes_the_entry_that_it_disproves(project):
    cached(project, "cp $P/undeclared out")
    undeclared = project.write("undeclared", "")
    state(project)
    undeclared.unlink()
    assert [state(project), state(project, "--no-cache")] == ["succeeded/cached", "failed/exit"]
    assert state(project) == "failed/exit"
    undeclared.touch()
    assert [is_hit(project), is_hit(project)] == [False, True]


def test_refresh_cache_reruns_and_replaces(project):
    cached(project, "cat $P/undeclared; touch out")
    project.write("undeclared", "old")
    project.call("core/c")
    project.write("undeclared", "new")
    shown = [project.call(*words, "core/c").out for words in ([], ["--refresh-cache"], [])]
    assert (shown, len(project.lines("log"))) == (["old", "new", "new"], 2)
    project.refused("--refresh-cache", "--no-cache", "core/c", code="usage")


@pytest.mark.parametrize("words", [["--rerun", "core/c"], ["--refresh-cache"]])
def test_a_resume_can_force_a_cached_node_to_run(project, words):
    cached(project)
    state(project)
    found, why = resume(project, *words)
    assert found == {"c": "succeeded"} and words[0] in why["core/c"]
    assert resume(project)[0] == {"c": "succeeded/resumed"}


def test_links_and_empty_directories_among_the_sources_count(project):
    source = project.write("src/a", "1").parent
    project.write("src/b", "1")
    (source / "current").symlink_to("a")
    cached(project, sources="src")
    for change in (
        int,
        (source / "uploads").mkdir,
        lambda: (source / "dangling").symlink_to("gone"),
        lambda: ((source / "current").unlink(), (source / "current").symlink_to("b")),
    ):
        change()
        assert [is_hit(project), is_hit(project)] == [False, True]


def test_a_node_that_names_the_run_id_is_never_a_hit(project):
    cached(project, cache={"env": "SWAW_RUN_ID"})
    assert [is_hit(project), is_hit(project)] == [False, False]


def test_a_result_that_is_not_stored_is_mentioned(project):
    project.write("src/a", "1")
    cached(project, "touch out; echo x >> $P/src/a", sources="src")
    for target in ("core/c", "core/c/.tree"):
        note = "[NOTE] core/c: not stored: source src/a changed while it ran\n"
        assert note in project.call(target).err


def test_a_single_node_and_the_summary_say_what_was_reused(project):
    cached(project, node="core/p/a"), project.sh("core/p/b")
    assert "cached" not in project.call("core/p/a").err
    assert "[NOTE] core/p/a did not run: cached\n" in project.call("core/p/a").err
    result = project.call("core/p/.tree")
    assert "Reused 1 (cached): core/p/a\n" in result.err and result.err.endswith("(1 reused)\n")
    assert states(project.record()["nodes"]) == {"a": "succeeded/cached", "b": "succeeded"}
