"""`--missing`, from the sources through a compile to a later load."""

import pytest

WARN = ("--missing", "warn")


@pytest.fixture
def atoms(bench, project):
    for name in ("base", "term-twin", "fact-twin"):
        bench.atom(name)
    return lambda *words: project.call("atoms", *words)


@pytest.mark.parametrize("target", ["absent", "@t/absent", "twin"])
@pytest.mark.parametrize(
    ("field", "effect"),
    [
        ('conflicts: ["%s"]', "nothing is kept out"),
        ("contract: { must-avoid: %s }", "nothing is kept out"),
        ("requires: %s", "loaded without it"),
        ("contract: { must-include: %s }", "loaded without it"),
    ],
)
def test_a_reference_is_refused_or_warned_of_at_every_step(bench, atoms, field, effect, target):
    bench.atom("a", f"requires: base\n{field % target}", kind="persona")
    steps = [
        ("check", bench.sources),
        ("compile", bench.sources, "-o", bench.out),
        ("check", bench.out),
        ("load", bench.sources, "a"),
        ("load", bench.out, "a"),
    ]
    for step in steps:
        refused, warned = atoms(*step), atoms(*step, *WARN)
        assert (refused.code, warned.code) == (1, 0)
        assert "--missing warn" in refused.err
        (line,) = warned.err.splitlines()
        assert line.startswith("[WARNING] ")
        assert repr(target) in line
        assert "--missing" not in line
        if step[0] == "load":
            assert (warned.out, effect in line) == ("@t/base\n@t/a\n", True)


def test_json_names_a_lost_prerequisite_once_and_so_does_stderr(bench, atoms):
    bench.atom("a", "enhances: [b, c, absent]")
    bench.atom("b", "requires: c")
    bench.atom("c", "requires: gone")
    done = atoms("load", bench.sources, "a", "--enhance", "--json", *WARN)
    assert done.json["order"] == ["@t/a", "@t/c", "@t/b"]
    assert [one["ids"] for one in done.json["warnings"]] == [["@t/c", "gone"]]
    assert [one["ids"] for one in done.json["skipped"]] == [["absent"]]
    assert "@t/c requires 'gone'" in done.err


def test_an_enhancement_that_stays_out_brings_no_warning(bench, atoms):
    bench.atom("a", "enhances: b")
    bench.atom("b", "requires: gone contradicts: a")
    done = atoms("load", bench.sources, "a", "--enhance", "--json", *WARN)
    assert (list(done.json), done.err) == (["order", "skipped"], "")


@pytest.mark.parametrize(
    ("fields", "name", "code"),
    [
        ("", "absent", "missing-reference"),
        ("", "twin", "missing-reference"),
        ("requires: broken", "a", "syntax"),
        ("requires: [gone, base] contradicts: base", "a", "contradiction"),
    ],
)
def test_nothing_else_is_relaxed(bench, atoms, fields, name, code):
    bench.atom("a", fields)
    bench.atom("broken", "notes: [")
    done = atoms("load", bench.sources, name, "--json", *WARN)
    assert (done.code, done.json["error"]["code"]) == (1, code)
    assert "--missing" not in done.err


def test_each_refusal_names_its_own_option(bench, atoms):
    bench.atom("a", "requires: base related: gone", kind="fact")
    for given, named in (("--kinds", "--missing"), ("--missing", "--kinds")):
        done = atoms("check", bench.sources, given, "warn")
        assert (done.code, f"{named} warn" in done.err, given in done.err) == (1, True, False)


def test_a_graph_shows_a_slug_that_fits_several_atoms(bench, atoms):
    bench.atom("a", "requires: twin")
    assert "twin (ambiguous)" in atoms("graph", bench.sources).out.splitlines()
    graph = atoms("graph", bench.sources, "--json").json
    assert (len(graph["nodes"]), [edge["to"] for edge in graph["edges"]]) == (4, ["twin"])
