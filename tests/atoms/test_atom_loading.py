import sys
from pathlib import Path

import pytest

from swaw_async.atoms.loader import load
from swaw_async.protocol.errors import Refusal


def order(bench, *names, path=None, enhance=False):
    atoms, _ = load(bench.open(path), names, enhance=enhance)
    return [atom.id.partition("/")[2] for atom in atoms]


def refusal(bench, *names, path=None):
    with pytest.raises(Refusal) as refused:
        order(bench, *names, path=path)
    return refused.value


def test_prerequisites_come_first_also_where_includes_or_a_contract_loop(bench):
    bench.atom("set", "includes: [part] contract: { must-include: extra }", kind="collection")
    bench.atom("part", "requires: [set, base] related: other")
    bench.atom("extra", "requires: base")
    bench.atom("base")
    bench.atom("other")
    assert order(bench, "set") == ["base", "extra", "set", "part"]


def test_a_long_chain_loads(bench):
    chain = (f"rule X {{ id: @t/n{n} requires: n{n + 1} }}\n" for n in range(2000))
    bench.file("chain.prime", "".join(chain))
    bench.atom("n2000")
    assert order(bench, "n0") == [f"n{n}" for n in range(2000, -1, -1)]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ("contradicts: y", "contradiction"),
        ("conflicts: y", "conflict"),
        ("requires: a", "cycle"),
        ("requires: @t/absent", "missing-reference"),
        ("notes: [", "syntax"),
    ],
)
def test_a_fault_refuses_only_the_compositions_that_hold_it(bench, fields, code):
    bench.atom("a", "requires: x")
    bench.atom("b", "requires: y")
    bench.atom("x", fields)
    bench.atom("y")
    assert order(bench, "b") == ["y", "b"]
    refused = refusal(bench, "a", "b")
    assert refused.code == code
    if code in ("contradiction", "conflict"):
        assert "@t/a -requires-> @t/x, and @t/b -requires-> @t/y" in str(refused)


def test_an_unknown_id_gets_a_suggestion_and_is_not_used_as_a_path(bench):
    bench.atom("short-functions")
    bench.compile()
    assert "'@t/short-functions'?" in str(refusal(bench, "@t/short-function", path=bench.out))
    assert refusal(bench, "@t/../@t/short-functions", path=bench.out).code == "missing-reference"


def test_enhance_adds_one_hop_that_conflicts_with_nothing(bench):
    bench.atom("a", "enhances: [good, barred, rival, deep, avoided] conflicts: barred")
    bench.atom("top", "requires: a contract: { must-avoid: avoided }")
    bench.atom("good", "requires: base enhances: second-hop")
    bench.atom("rival", "conflicts: good")
    bench.atom("deep", "requires: barred")
    for name in ("base", "second-hop", "barred", "avoided"):
        bench.atom(name)
    assert order(bench, "top") == ["a", "top"]
    assert order(bench, "top", enhance=True) == ["a", "top", "base", "good"]
    _, skipped = load(bench.open(), ["top"], enhance=True)
    assert [one.nodes[0] for one in skipped] == ["@t/barred", "@t/rival", "@t/deep", "@t/avoided"]


def test_loading_opens_only_the_files_of_the_composition(bench):
    bench.atom("a", "requires: b related: c enhances: c conflicts: c")
    bench.atom("b", 'claim: "the body of b"')
    bench.atom("c", "requires: a2")
    bench.atom("a2")
    bench.compile()
    opened = set()
    root = str(bench.out)

    def note(event, arguments):
        if event == "open" and str(arguments[0]).startswith(root):
            opened.add(Path(arguments[0]).relative_to(root).as_posix())

    sys.addaudithook(note)
    corpus = bench.open(bench.out)
    atoms, _ = load(corpus, ["@t/a"])
    metadata = {f"@t/{name}/{file}.yaml" for name in "ab" for file in ("atom", "graph")}
    assert opened == metadata
    assert "the body of b" in corpus.content(atoms[0])
    assert opened == metadata | {"@t/b/chunks/full.md"}


@pytest.mark.parametrize("slug", ["twin", "absent"])
@pytest.mark.parametrize(
    "field", ["requires: %s", "contradicts: %s", "conflicts: %s", "contract: {must-avoid: %s}"]
)
def test_a_reference_that_decides_the_composition_must_resolve(bench, field, slug):
    bench.atom("term-twin")
    bench.atom("fact-twin")
    bench.atom("a", field % slug)
    assert refusal(bench, "a").code == "missing-reference"


@pytest.mark.parametrize("slug", ["twin", "absent"])
def test_other_references_and_warnings_do_not_stop_a_load(bench, slug):
    bench.atom("term-twin")
    bench.atom("fact-twin")
    bench.atom("a", f"related: {slug} enhances: {slug} contract: [x]")
    atoms, (skipped,) = load(bench.open(), ["a"], enhance=True)
    assert ([atom.id for atom in atoms], skipped.severity) == (["@t/a"], "note")
