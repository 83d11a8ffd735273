import json

import pytest

from swaw_async.atoms import drawing
from swaw_async.atoms.loader import load
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.verbs import VERBS

HANDBOOK = [
    *("term-artifact", "method-release", "rule-watch-errors", "method-canary-release"),
    *("fact-versions-overlap", "rule-reversible-migrations", "collection-release-handbook"),
]


def test_the_scenario_has_the_outcome_in_its_readme(bench, scenario):
    assert len(bench.compile(scenario).written) == 14
    for form in (scenario, bench.out):
        atoms, edges, findings = bench.check(form)
        assert (len(atoms), len(edges), {edge.verb for edge in edges}) == (14, 19, set(VERBS))
        found = sorted((one.code, one.severity) for one in findings)
        assert found == [("conflict", "note"), ("contradiction", "warning")]
        loaded, (skipped,) = load(bench.open(form), ["release-handbook"], enhance=True)
        names = [atom.id.removeprefix("@ship/") for atom in loaded]
        assert names == [*HANDBOOK, "pattern-feature-flag"]
        assert skipped.nodes == ("@ship/pattern-maintenance-window",)
        for rival in ("canary-release", "cautious-operator"):
            with pytest.raises(Refusal) as refused:
                load(bench.open(form), [rival, "big-bang-release"])
            assert refused.value.code == "conflict"


@pytest.mark.slow
def test_compile_load_and_graph_from_a_shell(bench, scenario):
    done = bench.swaw("compile", scenario, "-o", "out")
    assert (done.returncode, done.stderr.count("\n")) == (0, 2)
    assert done.stdout.endswith("14 written, 0 unchanged, 0 removed\n")
    loaded = json.loads(bench.swaw("load", "out", "release-handbook", "--content", "--json").stdout)
    assert loaded["order"] == list(loaded["content"]) == [f"@ship/{name}" for name in HANDBOOK]
    assert "构建产物" in loaded["content"]["@ship/term-artifact"]
    mermaid = bench.swaw("graph", "out", "--format", "mermaid").stdout
    assert all(f"|{verb}|" in mermaid for verb in VERBS)


def test_an_error_exits_1_unless_kinds_are_lowered(bench):
    path = bench.atom("a", "requires: b", kind="fact")
    bench.atom("b")
    done = bench.swaw("compile", "sources", "-o", "out")
    assert (done.returncode, done.stdout) == (1, "2 nodes, 1 edge: 1 error, 0 warnings, 0 notes\n")
    assert done.stderr.startswith(f"[ERROR] {path}:3: @t/a -requires-> @t/b")
    assert not bench.out.exists()
    done = bench.swaw("check", "sources", "--kinds", "warn", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["nodes"], report["edges"]) == (0, 2, 1)
    (found,) = report["findings"]
    assert (found["code"], found["severity"]) == ("kind-mismatch", "warning")
    assert (found["ids"], found["file"], found["line"]) == (["@t/a", "@t/b"], str(path), 3)


def test_a_graph_shows_missing_atoms(bench):
    bench.atom("a", "requires: @t/absent")
    picture = drawing.draw(bench.open())
    assert drawing.to_text(picture) == "@t/a (rule)\n  requires @t/absent\n@t/absent (missing)\n"
    document = drawing.to_json(picture)
    assert document["nodes"] == [{"id": "@t/a", "kind": "rule"}]
    assert document["edges"] == [{"from": "@t/a", "to": "@t/absent", "kind": "requires"}]


def test_compile_names_what_it_removes(bench):
    bench.atom("a")
    gone = bench.atom("gone")
    bench.compile()
    gone.unlink()
    assert bench.swaw("compile", "sources", "-o", "out").stdout.startswith("Removed @t/gone,")
