import itertools
import random

import pytest

from swaw_async.graph.checks.checker import check_graph
from swaw_async.graph.checks.edges import TypedEdge
from swaw_async.protocol.verbs import KINDS, VERBS

# Written out again, so that a slip in the product's table fails a test.
SOURCES = {
    "requires": {"method", "pattern", "persona", "rule"},
    "validates-with": {"rule", "fact", "pattern"},
    "supplies-to": {"tool", "transform", "method"},
    "includes": {"collection", "scope"},
    "extends": {"type", "persona", "method"},
}
TARGETS = {"validates-with": {"source", "metric", "check"}, "supplies-to": {"method", "tool"}}
SAME_KIND = {"extends", "specializes"}


def check(*lines, **options):
    """Each line is `source verb target`, and every name is a node without a kind."""
    edges = [TypedEdge(*line.split(), "file", number) for number, line in enumerate(lines, 1)]
    kinds = dict.fromkeys(end for edge in edges for end in (edge.source, edge.target))
    contracts = [edge for edge in edges if edge.verb not in VERBS]
    edges = [edge for edge in edges if edge.verb in VERBS]
    return check_graph(kinds, edges, contracts=contracts, **options)


def codes(findings):
    return [(finding.code, finding.severity) for finding in findings]


def test_there_are_14_verbs_and_28_kinds():
    assert (len(VERBS), len(set(KINDS))) == (14, 28)


@pytest.mark.parametrize("verb", VERBS)
def test_every_cell_of_the_kind_table(verb):
    pairs = list(itertools.product([*KINDS, None], repeat=2))
    kinds = {f"{end}:{kind}": kind for end in "ab" for kind in [*KINDS, None]}
    edges = [TypedEdge(f"a:{source}", verb, f"b:{target}") for source, target in pairs]
    broken = {
        (f"a:{source}", f"b:{target}")
        for source, target in pairs
        if (source and source not in SOURCES.get(verb, KINDS))
        or (target and target not in TARGETS.get(verb, KINDS))
        or (source and target and verb in SAME_KIND and source != target)
    }
    found = [one for one in check_graph(kinds, edges) if one.severity == "error"]
    assert {one.nodes for one in found} == broken
    assert all(one.code == "kind-mismatch" for one in found)


def test_a_kind_mismatch_can_be_lowered():
    edges = [TypedEdge("a", "requires", "b")]
    found = check_graph({"a": "fact", "b": None}, edges, kind_severity="warning")
    assert codes(found) == [("kind-mismatch", "warning")]


def test_a_missing_reference_has_a_place_and_a_suggestion():
    edge = TypedEdge("core/test", "related", "core/biuld", "flow.toml", 3)
    (found,) = check_graph({"core/test": None, "core/build": None}, [edge, edge])
    assert (found.code, found.file, found.line) == ("missing-reference", "flow.toml", 3)
    assert "did you mean 'core/build'" in found.message


def test_a_loop_is_named_in_full():
    (found,) = check("x requires a", "a requires b", "b extends c", "c requires a")
    assert (found.code, found.nodes, found.line) == ("cycle", ("a", "b", "c"), 2)
    assert "a -requires-> b -extends-> c -requires-> a" in found.message


@pytest.mark.parametrize("verb", VERBS)
def test_only_requires_and_extends_may_not_loop(verb):
    found = check(f"a {verb} a", f"b {verb} c", f"c {verb} b")
    loops = [one.nodes for one in found if one.code == "cycle"]
    assert loops == ([("a",), ("b", "c")] if verb in ("requires", "extends") else [])


@pytest.mark.parametrize(
    ("verb", "code", "apart"),
    [("contradicts", "contradiction", "warning"), ("conflicts", "conflict", "note")],
)
def test_an_exclusion_is_an_error_only_inside_a_composition(verb, code, apart):
    graph = ["top requires a", "a requires b", "c extends d", f"d {verb} b", f"b {verb} d"]
    assert codes(check(*graph, "top enhances c")) == [(code, apart)]
    (found,) = check(*graph, "top includes c", "outer requires top")
    assert (found.code, found.severity, found.nodes) == (code, "error", ("d", "b", "top"))
    assert "top -requires-> a -requires-> b" in found.message
    assert "top -includes-> c -extends-> d" in found.message


def test_a_self_exclusion_is_named_as_such():
    (found,) = check("a contradicts a")
    assert found.message.startswith("a excludes itself;")


def test_a_contract_binds_its_own_composition():
    (found,) = check("p must-include a", "a requires b", "p must-avoid b", "p must-avoid c")
    assert (found.code, found.severity, found.line) == ("conflict", "error", 3)
    assert "p -must-include-> a -requires-> b" in found.message
    assert check("top requires p", "top requires b", "p must-avoid b") == []


def test_findings_agree_with_building_every_composition():
    chance = random.Random(6)
    verbs = ["requires", "includes", "extends", "conflicts", "must-include", "must-avoid"]
    for _ in range(300):
        edges = [
            (chance.choice("abcdefgh"), chance.choice(verbs), chance.choice("abcdefgh"))
            for _ in range(chance.randrange(12))
        ]
        expected = set()
        for root in "abcdefgh":
            held = {root} | {b for a, verb, b in edges if (a, verb) == (root, "must-include")}
            for _ in edges:
                held |= {b for a, verb, b in edges if a in held and verb in verbs[:3]}
            for a, verb, b in edges:
                if verb == "conflicts" and {a, b} <= held:
                    expected.add((verb, frozenset((a, b))))
                if verb == "must-avoid" and a == root and b in held:
                    expected.add((verb, frozenset((a, b))))
        found = check(*map(" ".join, edges))
        blamed = [edges[f.line - 1] for f in found if (f.code, f.severity) == ("conflict", "error")]
        assert {(verb, frozenset((a, b))) for a, verb, b in blamed} == expected, edges


@pytest.mark.slow
def test_long_chains_with_many_conflicts_give_one_short_finding_each():
    length = 5000
    chain = [f"n{n} requires n{n + 1}" for n in range(length)]
    found = check(*chain, *(f"n{n} conflicts n{length}" for n in range(length)))
    assert codes(found) == [("conflict", "error")] * length
    assert max(len(one.message) for one in found) < 500
    assert "n0 -requires-> n1 " in found[0].message
    (loop,) = check(*chain, f"n{length} requires n0")
    assert len(loop.nodes) == length + 1
    assert len(loop.message) < 2500
