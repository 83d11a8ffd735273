"""Each verb's effect on a real Run, in every mode."""

import pytest

from swaw_async.protocol.verbs import VERBS
from tests.oracle import MODES
from tests.support import states

NOTE = 'echo "${SWAW_NODE##*/}" >> "$P/order"'
FAIL = NOTE + "; exit 1"


@pytest.fixture(params=MODES)
def run(request, project):
    """Runs one node at a time, so ties go by name. Gives the states and the order of starts."""

    def run(node, *words):
        project.write("order", "")
        found = states(project.tree(f"{node}/.{request.param}", "-j", "1", *words))
        return found, "".join(project.lines("order"))

    return run


def test_requires(project, run):
    project.sh("core/t/a", NOTE, requires="../b")
    project.sh("core/t/b", NOTE)
    assert run("core/t/a") == ({"a": "succeeded", "b": "succeeded"}, "ba")
    project.sh("core/t/b", FAIL)
    assert run("core/t/a") == ({"a": "blocked", "b": "failed/exit"}, "b")


def test_enhances(project, run):
    project.sh("core/t/a", NOTE, enhances="../help")
    project.sh("core/t/help/b", FAIL)
    project.sh("core/t/help/c", NOTE)
    assert run("core/t/a") == ({"a": "succeeded"}, "a")
    found, order = run("core/t")
    assert (found["a"], found["b"], order[-1]) == ("succeeded", "failed/exit", "a")


def test_validates_with(project, run):
    project.sh("core/t/a", NOTE, validates_with=["../v", "../w"])
    project.sh("core/t/d", NOTE, requires="../a")
    project.sh("core/t/p", NOTE, requires="../a")
    project.sh("core/t/e", NOTE, requires="../p")
    project.sh("core/t/v", NOTE, requires="../p")
    project.sh("core/t/w", NOTE)
    found, order = run("core/t/d")
    assert set(found.values()) == {"succeeded"} and len(order) == 5 and order[-1] == "d"
    project.sh("core/t/w", FAIL)
    assert run("core/t")[0] == dict.fromkeys("apv", "succeeded") | {
        "w": "failed/exit",
        "d": "blocked",
        "e": "blocked",
    }


def test_validates_with_gates_those_who_require_a_category(project, run):
    project.sh("core/t/made/a", NOTE, validates_with="core/t/checks")
    project.sh("core/t/checks/v", FAIL, requires="core/t/made")
    project.sh("core/t/d", NOTE, requires="../made")
    assert run("core/t/d") == ({"a": "succeeded", "v": "failed/exit", "d": "blocked"}, "av")


def test_supplies_to(project, run):
    project.sh("core/t/a", NOTE)
    project.sh("core/t/b", NOTE, supplies_to="../a")
    assert (run("core/t")[1], run("core/t/a")[1], run("core/t/b")[1]) == ("ba", "a", "b")
    project.sh("core/t/b", FAIL, supplies_to="../a")
    assert run("core/t")[0] == {"a": "blocked", "b": "failed/exit"}


def test_includes(project, run):
    project.sh("core/t/b", NOTE, order="parent-success")
    project.sh("core/t/b/c", 'echo "c$1" >> "$P/order"')
    project.sh("core/t/unwanted", NOTE)
    project.flow("books/all", includes="../part")
    project.flow("books/part", includes=["core/t/b", "../all"])
    assert sorted(run("books/all", "--closed", "--", "!")[1]) == ["!", "b", "c"]
    project.sh("core/a", NOTE, requires="books/all")
    assert run("core/a")[1] in ("bca", "cba")


def test_extends(project, run):
    project.sh("core/t/a", 'echo "a$X" >> "$P/order"', extends="../b")
    project.sh("core/t/b", FAIL, extends="../c", requires="../c")
    project.sh("core/t/c", NOTE, env={"X": "!"})
    assert run("core/t/a") == ({"a": "succeeded"}, "a!")


def test_extends_may_be_long_but_not_loop(project):
    for number in range(1200):
        project.flow(f"core/base/n{number}", extends=f"../n{number + 1}")
    project.flow("core/base/n1200", env={"X": "far"})
    project.sh("core/t", "echo $X", extends="../base/n0")
    assert project.call("core/t").out == "far\n"
    project.flow("core/base/n1", extends="../n0")
    project.refused(
        "core/t", code="cycle", says="core/base/n0 extends core/base/n1 extends core/base/n0"
    )


@pytest.mark.parametrize(
    ("verb", "code"), [("conflicts", "conflict"), ("contradicts", "contradiction")]
)
def test_excluding_verbs(project, run, verb, code):
    project.sh("core/t/a", NOTE)
    project.sh("core/t/b", NOTE)
    project.flow("core/t/b", **{verb: "../a"})
    error = project.refused("core/t/.tree", code=code, says="b/flow.toml:2")
    assert sorted(error["nodes"]) == ["core/t/a", "core/t/b"]
    assert (run("core/t/a")[1], run("core/t/b")[1]) == ("a", "b")
    assert (run("core/t", "--skip", "core/t/a")[1], run("core/t", "--skip", "core/t/b")[1]) == (
        "b",
        "a",
    )


@pytest.mark.parametrize(("skipped", "order"), [("a", "bd"), ("b", "acd")])
def test_a_skipped_variant_leaves_its_category(project, run, skipped, order):
    project.sh("core/t/variants/a", NOTE, conflicts="../b")
    project.sh("core/t/variants/a/c", NOTE, requires="..")
    project.sh("core/t/variants/b", NOTE)
    project.sh("core/t/d", NOTE, requires="../variants")
    assert run("core/t/d", "--skip", f"core/t/variants/{skipped}")[1] == order


@pytest.mark.parametrize("verb", list(VERBS)[8:])
def test_the_other_verbs_change_no_plan(project, verb):
    project.sh("core/t/a")
    project.sh("core/t/b", "exit 1")
    project.flow("core/t/a", **{verb: {"label": ["../b"]} if verb == "relationships" else "../b"})
    assert states(project.tree("core/t/a/.tree")) == {"a": "succeeded"}
    assert states(project.tree("core/t/.tree"))["a"] == "succeeded"
    assert project.call("check", "--json").json["edges"] == 1


@pytest.mark.parametrize("verb", VERBS)
def test_every_reference_must_resolve(project, verb):
    project.sh("core/t")
    project.flow("core/t", **{verb: "../helloword"})
    project.refused("core/t/.tree", code="missing-reference", says=[verb, "core/helloworld"])
    assert [one["code"] for one in project.call("check", "--json").json["findings"]] == [
        "missing-reference"
    ]


def findings(project, *words):
    return [
        (one["code"], one["severity"])
        for one in project.call("check", "--json", *words).json["findings"]
    ]


def test_check_applies_a_kind_rule_only_to_an_end_with_a_kind(project):
    project.sh("core/t/a", validates_with="../b")
    project.sh("core/t/b")
    assert findings(project) == []
    project.flow("core/t/b", kind="tool")
    assert findings(project) == findings(project, "core/t/a") == [("kind-mismatch", "error")]
    assert findings(project, "--kinds", "warn") == [("kind-mismatch", "warning")]


def test_check_finds_a_contradiction_through_chains_of_requires(project):
    project.sh("core/t/x", contradicts="../y", conflicts="../z")
    for name in "yz":
        project.sh(f"core/t/{name}")
    assert sorted(findings(project)) == [("conflict", "note"), ("contradiction", "warning")]
    project.sh("core/t/left", requires="../x")
    project.sh("core/t/right", requires="../y")
    project.sh("core/top", requires=["../t/left", "../t/right"])
    result = project.call("check", "core/top")
    assert result.code == 1 and "core/t/left" in result.err and "core/t/right" in result.err


def test_renderers_tell_the_verbs_apart(project):
    project.sh(
        "core/t/a", enhances="../b", validates_with="../c", supplies_to="../d", requires="../e"
    )
    for name in "bcde":
        project.sh(f"core/t/{name}")
    for format in ("text", "dot", "mermaid", "json"):
        drawn = project.call("core/t/.plan", "--format", format).out
        assert all(
            verb in drawn for verb in ("enhances", "validates-with", "supplies-to", "requires")
        )
