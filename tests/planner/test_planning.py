"""The plan, its refusals and its renderings. Orders and modes are in test_random_trees."""

import json
import shutil
import subprocess

import pytest

from swaw_async.planner import participants
from tests.support import states


@pytest.mark.slow
def test_the_plan_as_json(project):
    project.sh("core/tools/fetch")
    project.exec("core/ci", "make", order="parent-success", requires="core/tools")
    project.exec("core/ci/test", "pytest", "-q")
    result = project.call("core/ci/.plan", "--json", "--", "-x")
    plan = result.json
    assert (plan["schema"], plan["target"], plan["mode"]) == (
        "swaw.async.plan/v1",
        "core/ci",
        "tree",
    )
    assert [(n["id"], n["callable"], n["role"], n["arguments"][-1:]) for n in plan["nodes"]] == [
        ("core/tools/fetch", True, "required", ["sh"]),
        ("core/tools", False, "required", []),
        ("core/ci", True, "selected", ["-x"]),
        ("core/ci/test", True, "selected", ["-x"]),
    ]
    assert plan["edges"] == [
        {"from": "core/tools/fetch", "to": "core/tools", "kind": "requires"},
        {"from": "core/tools", "to": "core/ci", "kind": "requires"},
        {"from": "core/ci", "to": "core/ci/test", "kind": "structure"},
    ]
    assert project.run_ids() == []
    for seed in "12":
        again = project.swaw(
            "core/ci/.plan", "--format", "json", "--", "-x", env={"PYTHONHASHSEED": seed}
        )
        assert again.stdout == result.stdout
    run = project.call("core/ci/.tree", "--", "-x")
    assert (project.runs / run.run_id / "plan.json").read_bytes() == result.stdout


def test_the_other_renderings(project):
    project.sh("core/t/end", "echo \x1b[31m\nmore")
    project.sh("core/t/graph.a+b", requires="../end")
    text = project.call("core/t/.plan").out
    assert (
        "after core/t/end (requires)" in text and "\x1b" not in text and len(text.splitlines()) == 4
    )
    assert "n0 -->|requires| n1" in project.call("core/t/.plan", "--format", "mermaid").out
    dot = project.call("core/t/.plan", "--format", "dot").stdout
    assert b'"core/t/end" -> "core/t/graph.a+b"' in dot
    if shutil.which("dot"):
        drawn = json.loads(subprocess.run(["dot", "-Tjson"], input=dot, capture_output=True).stdout)
        assert (len(drawn["objects"]), len(drawn["edges"])) == (2, 1)


@pytest.mark.parametrize(
    ("reference", "says"),
    [
        ("../buidl", "the nearest is core/ci/build"),
        ("build", "begins with ./ or ../; the nearest is core/ci/build"),
        ("./build", "the nearest is core/ci/build"),
        ("core/ci/Build", "the nearest is core/ci/build"),
        ("../build ", "ends with a space"),
        ("..\\build", "backslash"),
        ("../../../core/ci/build", "climbs out of its map"),
        ("../..", "names a map"),
        ("", "names no node"),
    ],
)
def test_a_missing_reference(project, reference, says):
    project.sh("core/ci/build")
    project.sh("core/ci/test", requires=reference)
    error = project.refused(
        "core/ci/.tree", code="missing-reference", says=[says, "test/flow.toml:2"]
    )
    assert error["nodes"] == ["core/ci/test"]


@pytest.mark.parametrize(
    ("declarer", "reference"),
    [("core/t/a", "."), ("core/t/a", ".."), ("core/t", "./a"), ("core/t", ".")],
)
def test_a_self_dependency(project, declarer, reference):
    project.sh("core/t/a")
    project.flow(declarer, requires=reference)
    says = [f"{declarer}/flow.toml:2", repr(reference), "core/t/a wait for itself"]
    project.refused("core/t/.tree", code="self-dependency", says=says)


def test_an_edge_against_tree_order_is_a_cycle_in_one_mode(either):
    either.sh("core/t", requires="./mid/leaf")
    either.sh("core/t/mid")
    either.sh("core/t/mid/leaf")
    says = [
        "core/t -> core/t/mid -> core/t/mid/leaf -> core/t",
        "core/t -> core/t/mid: structure",
        f"core/t/mid/leaf -> core/t: requires './mid/leaf' in {either.map}/core/t/flow.toml:2",
    ]
    error = either.refused("core/t/.tree.parent-success", code="cycle", says=says)
    assert error["nodes"] == ["core/t", "core/t/mid", "core/t/mid/leaf"]
    result = either.swaw("core/t/.tree.parent-success", "--json")
    assert (result.code, result.json["error"], either.run_ids()) == (1, error, [])
    assert either.swaw("core/t/.tree.no-structure").code == 0


def test_all_problems_come_together(project):
    project.sh("core/t/a", requires=["../b", "../nowhere"])
    project.sh("core/t/b", requires="../a")
    project.sh("core/t/c", requires=".")
    project.skill("core/t/d", "no/such/module", "x")
    codes = {problem["code"] for problem in project.refused("core/t/.tree")["problems"]}
    assert codes == {"missing-reference", "cycle", "self-dependency", "missing-release"}


def test_closed_refuses_what_lies_outside(project):
    project.sh("core/t/a")
    project.sh("core/t/b", requires="../a")
    assert project.call("core/t/.tree", "--closed").code == 0
    for method in (".tree", ".plan"):
        project.refused(f"core/t/b/{method}", "--closed", code="outside-selection", says="core/t/a")


def test_nothing_to_run_or_to_wait_for_is_refused(project):
    project.flow("core/empty/inner")
    project.refused("core/empty/.tree", code="empty-selection", says="no callable")
    project.sh("core/t", requires="../empty")
    project.refused("core/t/.tree", code="not-callable", says="no callable beneath it")


def test_too_large_a_selection_is_refused(project, monkeypatch):
    monkeypatch.setattr(participants, "MAX_SELECTION", 3)
    for name in "abc":
        project.sh(f"core/t/{name}")
    project.refused("core/t/.tree", code="too-large", says="over 3 nodes")


def test_category_to_category_costs_n_plus_m_edges(project):
    for number in range(30):
        project.sh(f"core/t/build/n{number}")
        project.sh(f"core/t/test/n{number}")
    project.flow("core/t/test", requires="../build")
    assert len(project.call("core/t/.plan", "--json").json["edges"]) == 61
    assert len(project.tree("core/t/test/n0/.tree")) == 31


@pytest.mark.slow
def test_a_wide_fan_out_and_fan_in_is_planned_in_order(either):
    names = [f"core/t/middle/n{number}" for number in range(2000)]
    either.sh("core/t/first")
    either.sh("core/t/last", requires=names)
    for name in names:
        either.sh(name, requires="core/t/first")
    plan = either.swaw("core/t/.plan", "--json").json
    assert (len(plan["nodes"]), len(plan["edges"])) == (2002, 4000)
    assert (plan["nodes"][0]["id"], plan["nodes"][-1]["id"]) == ("core/t/first", "core/t/last")


def test_a_single_node_runs_alone_and_says_so(project):
    project.sh("core/t/a", "echo a")
    project.sh("core/t/b", "echo b", requires="../a", order="parent-success")
    project.sh("core/t/b/child", "echo child")
    result = project.call("core/t/b")
    assert result.out == "b\n"
    assert result.err.splitlines()[1:] == [
        "[NOTE] core/t/b runs alone; core/t/b/.tree would also run core/t/a"
    ]


def test_skips_pass_down_hard_edges_and_outrank_blocked(project):
    never = {"env": {"NEVER": "1"}}
    project.sh("core/t/fails", "exit 1")
    project.skill("core/t/asked", "no/such/module", "x", requires="core/outside")
    project.sh("core/t/asked/child")
    project.skill("core/t/unmet", "no/such/module", "x", when=never)
    project.sh("core/t/after-unmet", requires=["../unmet", "../fails"])
    project.sh("core/t/after-both", requires=["../unmet", "../asked"])
    project.sh("core/t/unmet-after-asked", requires="../asked", when=never)
    project.sh("core/t/helped", enhances="../asked")
    project.sh("core/outside")
    assert states(project.tree("core/t/.tree", "--skip", "core/t/asked/")) == {
        "fails": "failed/exit",
        "asked": "skipped/requested",
        "child": "skipped/requested",
        "unmet": "skipped/condition",
        "after-unmet": "skipped/condition",
        "after-both": "skipped/requested",
        "unmet-after-asked": "skipped/requested",
        "helped": "succeeded",
    }
    project.refused(
        "core/t/.tree", "--skip", "core/t/askd", code="unknown-skip", says="core/t/asked?"
    )


def test_a_category_leaves_out_members_whose_condition_is_false(project):
    project.sh("core/t/tests/here")
    project.sh("core/t/tests/elsewhere/inherits")
    project.flow("core/t/tests/elsewhere", when={"platform": ["windows"]})
    project.sh("core/t/release", requires=["../tests", "../tests/elsewhere"])
    assert states(project.tree("core/t/.tree")) == {
        "here": "succeeded",
        "inherits": "skipped/condition",
        "release": "succeeded",
    }
    assert states(project.tree("core/t/release/.tree")) == {
        "here": "succeeded",
        "release": "succeeded",
    }
    skipped = project.tree("core/t/.tree", "--skip", "core/t/tests/here")
    assert states(skipped)["release"] == "skipped/requested"


def test_a_lone_call_is_refused_when_its_condition_is_false(project):
    project.sh("core/t", when={"platform": ["linux", "darwin"], "env": {"BRANCH": "main"}})
    project.refused("core/t", env={"BRANCH": "topic"}, code="condition", says="BRANCH is 'main'")
    assert project.call("core/t", env={"BRANCH": "main"}).code == 0


def test_settings_come_from_the_node_then_extends_then_the_nearest_category(project):
    def everywhere(value, names):
        return dict.fromkeys(names, value)

    project.flow("core/t", env=everywhere("far", "ABCD"), retries=1, timeout=9)
    project.sh("core/t/parent", env=everywhere("a callable hands nothing down", "ABCD"))
    project.flow("core/t/parent/near", env=everywhere("near", "ABC"), retries=2)
    project.sh("core/base", "exit 1", env=everywhere("base", "AB"), requires="../helloworld")
    node = "core/t/parent/near/node"
    project.sh(node, "echo $A $B $C $D", env={"A": "own"}, extends="core/base")
    assert project.call(node).out == "own base near far\n"
    (planned,) = project.call(f"{node}/.plan", "--json").json["nodes"]
    assert (planned["settings"]["retries"], planned["settings"]["timeout"]) == (2, 9)


def test_a_skipped_node_must_name_nodes_but_they_are_not_read(project):
    project.sh("core/t/a", requires="core/other")
    project.refused(
        "core/t/.tree", "--skip", "core/t/a", code="missing-reference", says="core/other"
    )
    project.write(project.map / "core/other/skill.toml", "not toml")
    assert states(project.tree("core/t/.tree", "--skip", "core/t/a")) == {"a": "skipped/requested"}


def test_an_empty_playbook_is_told_about_includes(project):
    project.flow("books/x")
    project.refused("books/x/.tree", code="empty-selection", says="`includes`")


def test_the_note_of_a_lone_call_names_only_nodes_that_exist(project):
    project.sh("core/t", requires=["../nowhere", "../helloworld"])
    assert project.call("core/t").err.endswith("would also run core/helloworld\n")


def test_the_text_plan_says_that_a_clean_up_outlives_a_failed_requirement(project):
    project.sh("core/db/up", cleanup="../down")
    project.sh("core/db/test")
    project.sh("core/db/down", requires="../test")
    lines = project.call("core/db/.plan").out.splitlines()
    assert "    after core/db/test (requires, even if it fails)" in lines
    assert "    after core/db/up (cleanup)" in lines
