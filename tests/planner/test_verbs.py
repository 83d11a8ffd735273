"""Each verb's effect on a real Run, in every mode."""

import pytest

from swaw_async.protocol.verbs import VERBS
from tests.support import states
from tests.support.oracle import MODES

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
def test_the_other_verbs_change_no_plan(project, run, verb):
    project.sh("core/t/a")
    project.sh("core/t/b", "exit 1")
    project.flow("core/t/a", **{verb: {"label": ["../b"]} if verb == "relationships" else "../b"})
    assert run("core/t/a")[0] == {"a": "succeeded"}
    assert run("core/t")[0] == {"a": "succeeded", "b": "failed/exit"}
    assert edges(project, "core/t") == set()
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
    assert "--kinds warn" in project.call("check").err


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


NEVER = {"env": {"NEVER": "1"}}


def write(project, nodes):
    """Ids are below `core` unless they begin with `books`. A final slash marks a category."""
    for name, keys in nodes.items():
        node = name.rstrip("/") if name.startswith("books") else f"core/{name}".rstrip("/")
        project.flow(node, **keys) if name.endswith("/") else project.sh(node, NOTE, **keys)


def edges(project, target):
    return {(e["from"], e["to"]) for e in project.call(f"{target}/.plan", "--json").json["edges"]}


def test_a_cleanup_waits_for_a_user_that_has_a_second_edge_to_the_owner(project):
    up = {"cleanup": "../down", "supplies_to": "../z"}
    write(project, {"t/a": up, "t/down": {}, "t/z": {"requires": "../a"}})
    assert ("core/t/z", "core/t/down") in edges(project, "core/t")


def test_the_cleanup_of_a_ruled_out_member_leaves_the_set(project, run):
    write(project, {"t/test/up": {"when": NEVER, "cleanup": "../down"}, "t/test/down": {}})
    write(project, {"t/test/a": {}, "t/r": {"requires": "../test"}})
    assert run("core/t/r") == ({"a": "succeeded", "r": "succeeded"}, "ar")
    assert run("core/t")[1] == "ar"
    write(project, {"t/test/a": {"cleanup": "../down"}})
    assert run("core/t/r")[1] == "adownr"


@pytest.mark.parametrize("key", ["cleanup", "validates_with"])
def test_what_serves_only_a_dropped_variant_leaves_the_set(project, run, key):
    write(project, {"t/v/a": {"conflicts": "../b", key: "../c"}, "t/v/b": {}, "t/v/c": {}})
    write(project, {"t/d": {"requires": "../v"}})
    assert run("core/t", "--skip", "core/t/v/a")[1] == "bd"
    found, order = run("core/t/d", "--skip", "core/t/v/a")
    assert (order, "c" in found) == ("bd", False)
    assert run("core/t/d", "--skip", "core/t/v/b")[1] == "acd"


@pytest.mark.parametrize(("declarer", "other"), ["xy", "yx"])
def test_playbooks_conflict_through_what_they_include(project, run, declarer, other):
    books = {
        "books/x/": {"includes": ["core/a", "core/s"]},
        "books/y/": {"includes": ["core/b", "core/s"]},
        "books/all/": {"includes": ["../x", "../y"]},
    }
    books[f"books/{declarer}/"]["conflicts"] = f"../{other}"
    write(project, {"a": {}, "b": {}, "s": {}, "d": {"requires": "books/all"}, **books})
    for target in ("books/all", "core/d"):
        says = ["--skip books/x", "--skip books/y"]
        project.refused(f"{target}/.tree", code="conflict", says=says)
    assert sorted(run("books/x")[1]) == ["a", "s"]
    assert sorted(run("core/d", "--skip", "books/x")[1]) == ["b", "d", "s"]


def test_an_ordering_verb_on_a_playbook_is_warned_of(project):
    book = {"includes": "core/a", "requires": "core/b"}
    write(project, {"a": {}, "b": {}, "books/x/": book, "d": {"requires": "books/x"}})
    for target in ("books/x", "core/d"):
        assert "requires 'core/b' orders nothing" in project.call(f"{target}/.tree").err
    assert findings(project) == [("unbound-edge", "warning")]


def test_skipping_a_playbook_skips_what_it_alone_includes(project, run):
    write(project, {"a": {}, "b": {}, "d": {"requires": "books/all"}})
    project.flow("books/x", includes=["core/a", "core/b"])
    project.flow("books/all", includes=["../x", "core/b"])
    expected = {"a": "skipped/requested", "b": "succeeded"}
    assert run("books/all", "--skip", "books/x")[0] == expected
    assert run("core/d", "--skip", "books/x")[0] == expected | {"d": "skipped/requested"}
    assert run("books/all", "--skip", "books/all")[0] == dict.fromkeys("ab", "skipped/requested")


def test_validated_members_keep_category_to_category_linear(project):
    for n in range(20):
        made = {f"t/b/n{n}": {"validates_with": f"core/t/v/n{n}"}}
        write(project, made | {f"t/v/n{n}": {}, f"t/u/n{n}": {}})
    project.flow("core/t/u", requires="../b")
    assert len(edges(project, "core/t")) == 4 * 20 + 1
    project.sh("core/t/v/n3", "exit 1")
    assert project.tree("core/t/u/n0/.tree")["core/t/u/n0"]["blockedBy"] == "core/t/v/n3"


def test_a_gate_does_not_hold_back_who_is_only_enhanced(project):
    write(project, {"t/b/a": {"validates_with": "../../v"}, "t/v": {}})
    write(project, {"t/d": {"requires": "../b"}, "t/e": {"enhances": "../b"}})
    assert {to for start, to in edges(project, "core/t") if start == "core/t/v"} == {"core/t/d"}


def test_a_node_between_two_validated_ones_is_not_gated(project, run):
    write(project, {"t/b/": {"validates_with": "../v"}, "t/b/x": {}, "t/v": {}})
    write(project, {"t/p": {"requires": "../b/x"}, "t/b/y": {"requires": "../../p"}})
    assert run("core/t")[1] == "xpyv"


def test_crossing_gates_are_a_cycle(project):
    for made, user, other in ("axy", "byx"):
        write(project, {f"t/{made}": {"validates_with": f"../v{made}"}})
        write(project, {f"t/{user}": {"requires": f"../{made}"}})
        write(project, {f"t/v{made}": {"requires": f"../{other}"}})
    project.refused("core/t/.tree", code="cycle", says=["core/t/va", "core/t/vb"])


def test_a_conflict_offers_only_skips_that_help(project):
    write(project, {"t/a/": {"conflicts": "../b"}, "t/a/x": {}, "t/a/y": {}, "t/b/z": {}})
    project.refused("core/t/.tree", says="choose with --skip core/t/a or --skip core/t/b")
    project.flow("core/t/b/z", requires="../../a/x")
    message = project.refused("core/t/.tree", says="--skip core/t/b")["message"]
    assert "--skip core/t/a" not in message


@pytest.mark.parametrize(
    ("verb", "code"), [("conflicts", "conflict"), ("contradicts", "contradiction")]
)
@pytest.mark.parametrize(
    ("nodes", "are_variants"),
    [
        ({"r": {"requires": "../v"}}, True),
        ({"books/x/": {"includes": "core/v"}}, True),
        ({"t/": {"requires": "../v/a"}, "t/x": {"requires": "core/v/b"}}, False),
        ({"r": {"requires": "../v/a", "validates_with": "../v/b"}}, False),
        (
            {
                "r": {"requires": "../t"},
                "t/x": {"requires": "core/v/a"},
                "t/y": {"requires": "core/v/b"},
            },
            False,
        ),
    ],
)
@pytest.mark.parametrize(("declarer", "other"), [("core/v/a", "../b"), ("core/v", ".")])
def test_check_sees_compositions(project, verb, code, nodes, are_variants, declarer, other):
    write(project, {"v/a": {}, "v/b": {}})
    project.flow(declarer, **{verb: other})
    assert findings(project) == [(code, "note" if verb == "conflicts" else "warning")]
    write(project, nodes)
    (found,) = project.call("check", "--json").json["findings"]
    is_note = are_variants and verb == "conflicts"
    assert (found["code"], found["severity"]) == (code, "note" if is_note else "error")
    assert ("choose with --skip" if is_note else "-> core/v/b") in found["message"]


def test_check_follows_includes_only_of_what_is_selected(project):
    write(project, {"r": {"requires": "../a"}, "a": {"includes": "../b"}})
    write(project, {"b": {"contradicts": "../r"}})
    assert findings(project) == [("contradiction", "warning")]


def test_check_names_a_self_exclusion(project):
    write(project, {"a": {"conflicts": "."}})
    assert "core/a excludes itself" in project.call("check").err


@pytest.mark.parametrize("when", [{}, {"when": NEVER}, {"when": {"platform": ["darwin"]}}])
@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"requires": "."}, "cycle"),
        ({"requires": "../back"}, "cycle"),
        ({"requires": ".."}, "self-dependency"),
        ({"requires": "core/empty"}, "not-callable"),
        ({"cleanup": "core/full"}, "not-callable"),
    ],
)
def test_check_reports_a_bad_edge_once_whatever_the_condition(project, when, keys, code):
    write(project, {"t/a": keys | when, "empty/": {}, "full/x": {}})
    if keys.get("requires") == "../back":
        write(project, {"t/back": {"requires": "../a"}})
    (found,) = project.call("check", "--json").json["findings"]
    assert (found["code"], found["file"][-9:], found["line"]) == (code, "flow.toml", 2)
