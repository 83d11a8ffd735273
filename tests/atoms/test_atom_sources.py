import pytest

from swaw_async.atoms.sources import MAX_SOURCE_BYTES
from swaw_async.protocol.errors import Refusal


def test_the_published_corpus_has_the_same_edges_in_every_form(bench, published):
    bench.compile(published / "primes")
    forms = [published / "primes", published / "compiled", bench.out]
    for form in forms:
        atoms, edges, findings = bench.check(form)
        assert (len(atoms), len(edges), findings) == (20, 48, [])
    assert bench.edges(forms[0]) == bench.edges(forms[1]) == bench.edges(forms[2])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_bom_line_ends_tabs_and_chinese(bench, bom, newline):
    text = 'rule 短 {\n\tid:\t"@团队/规则"\n\tdescription: |\n\t\t要短。\n\trequires: 术语\n}\n'
    bench.file("规则.prime", bom + text.replace("\n", newline))
    bench.file("b.prime", "term T { id: @团队/term-术语 }")
    bench.compile()
    for form in (bench.sources, bench.out):
        assert bench.edges(form) == [("@团队/规则", "requires", "@团队/term-术语")]
        assert bench.open(form).get("@团队/规则").description == "要短。"


def test_only_top_level_verbs_are_edges_and_repeats_merge(bench):
    bench.atom("B")
    bench.atom(
        "a",
        """see_also: [@t/B, "@t/B", B] see-also: B related-atoms: [B B]
        relationships: { inspired-by: [@t/B], other: a }
        notes: { requires: [@t/nothing] } uses: [@t/nothing]""",
    )
    assert [edge[1:] for edge in bench.edges()] == [
        *(("related", "@t/B"), ("relationships", "@t/B")),
        *(("relationships", "@t/a"), ("see-also", "@t/B")),
    ]


def test_slugs_resolve_by_name_then_own_kind_then_any_kind(bench):
    for name in ("one", "rule-one", "rule-two", "term-two", "anti-pattern-three"):
        bench.atom(name)
    bench.file("far.prime", "rule X { id: @far/one } rule Y { id: @far/four }")
    bench.atom("a", "related: [one, two, three, four]")
    targets = [edge.target for edge in bench.check().edges]
    assert targets == ["@t/one", "@t/rule-two", "@t/anti-pattern-three", "@far/four"]


def test_an_ambiguous_slug_is_not_guessed(bench):
    bench.atom("term-x")
    bench.atom("fact-x")
    bench.atom("a", "requires: x")
    (found,) = bench.check().findings
    assert (found.code, found.line) == ("missing-reference", 3)
    assert "@t/fact-x, @t/term-x" in found.message


def test_a_contradiction_through_chains_shows_both(bench):
    bench.atom("top", "requires: [left, right]")
    bench.atom("left", "requires: yes")
    bench.atom("right", "requires: no")
    bench.atom("yes", "contradicts: no")
    bench.atom("no")
    (found,) = bench.check().findings
    assert (found.code, found.severity) == ("contradiction", "error")
    assert "@t/top -requires-> @t/left -requires-> @t/yes" in found.message
    assert "@t/top -requires-> @t/right -requires-> @t/no" in found.message


@pytest.mark.parametrize("key", ["contract", "composition"])
def test_must_avoid_inside_the_composition_is_a_conflict(bench, key):
    bench.atom("a", f"{key}: {{ must_include: [b] must-avoid: [c] }}")
    bench.atom("b", "requires: c")
    bench.atom("c")
    assert [(one.code, one.severity) for one in bench.check().findings] == [("conflict", "error")]


def test_bad_files_hide_no_other_finding_and_cause_no_false_one(bench):
    broken = bench.atom("broken", "notes: [1")
    bench.file("latin.prime", b"rule X { a: caf\xe9 }")
    bench.file("no-id.prime", "rule X { a: 1 }")
    bench.file("twin.prime", "rule X { id: @t/loop }")
    bench.atom("kind", kind="rules")
    bench.atom("loop", "requires: [loop, broken, kind, @t/absent]")
    bench.atom("fact", "requires: kind", kind="fact")
    findings = bench.check().findings
    assert sorted(one.code for one in findings) == [
        *("cycle", "duplicate-id", "kind-mismatch", "missing-reference"),
        *["syntax"] * 4,
    ]
    assert (findings[0].file, findings[0].line, findings[0].column) == (str(broken), 3, 10)


def test_a_file_past_the_size_limit_is_refused(bench):
    path = bench.file("a.prime", "rule X { id: @t/a }".ljust(MAX_SOURCE_BYTES))
    assert bench.check().findings == []
    path.write_bytes(path.read_bytes() + b" ")
    assert "larger than 1,024 KiB" in bench.check().findings[0].message


def test_ids_that_differ_only_in_case_get_a_warning(bench):
    bench.file("a.prime", "rule X { id: @t/a } rule Y { id: @t/A }")
    (found,) = bench.check().findings
    assert (found.code, found.severity) == ("duplicate-id", "warning")


def test_hidden_files_are_passed_over_and_one_file_is_a_corpus(bench):
    bench.file("._a.prime", b"\0\xff")
    path = bench.atom("a")
    assert bench.check().findings == []
    assert list(bench.check(path).atoms) == ["@t/a"]


@pytest.mark.parametrize("name", ["sources", "absent"])
def test_a_directory_without_atoms_is_refused(bench, name):
    bench.file("empty.prime", "")
    with pytest.raises(Refusal) as refused:
        bench.open(bench.root / name)
    assert refused.value.code == "no-corpus"


@pytest.mark.parametrize("targets", ['["@t/b" c]', '[b c "@t/b"]', '"@t/b" c', "[b @t/c]"])
def test_references_need_no_commas(bench, targets):
    bench.atom("a", f"requires:{targets}")
    bench.atom("b")
    bench.atom("c")
    assert [edge[2] for edge in bench.edges()] == ["@t/b", "@t/c"]


BROKEN = 'rule B {\n example: { id: "@t/fact-c" }\n "id": "@t/b" x: é, y: }'


@pytest.mark.parametrize(
    ("encoding", "place"), [("utf-8", (3, 21)), ("latin-1", (3, 18)), ("utf-16", (1, 1))]
)
def test_a_broken_file_keeps_its_own_id_and_claims_no_other(bench, encoding, place):
    bench.file("b.prime", BROKEN.encode(encoding))
    bench.atom("a", "requires: [@t/b, c]")
    bench.atom("term-c")
    (found,) = bench.check().findings
    assert (found.code, found.nodes, found.line, found.column) == ("syntax", ("@t/b",), *place)


def test_a_sound_atom_wins_over_an_id_in_broken_text(bench):
    bench.atom("a")
    bench.atom("b", 'example: """rule A { id: @t/a }"""\n x: ,')
    assert bench.open().get("@t/a").kind == "rule"


@pytest.mark.parametrize("name", ["हिंदी", "ชื่อ", "e\u0301"])
def test_an_id_may_have_combining_marks(bench, name):
    bench.file("a.prime", f"rule {name} {{ id: @t/{name} {name}: 1 related: b }}")
    bench.atom("b", f"requires: {name}")
    bench.compile()
    expected = [("@t/b", "requires", f"@t/{name}"), (f"@t/{name}", "related", "@t/b")]
    assert bench.edges(bench.out) == expected


@pytest.mark.parametrize("name", ["\u0301e", "a\u0964", "a\u200b"])
def test_a_leading_mark_or_foreign_punctuation_is_no_id(bench, name):
    bench.atom(name)
    assert "is not an id" in bench.check().findings[0].message


@pytest.mark.parametrize(
    "fields", ["contract: [{must-include: x}]", "composition: { must-includes: x }", "contract: x"]
)
def test_a_misshapen_contract_gets_a_warning(bench, fields):
    bench.atom("a", fields)
    bench.atom("b", "composition: { color-required: red }")
    (found,) = bench.check().findings
    assert (found.severity, found.nodes, found.line) == ("warning", ("@t/a",), 3)
    assert "must-include" in found.message


def test_sources_beneath_the_output_win_over_it(bench):
    bench.out = bench.root
    bench.atom("a")
    bench.compile()
    bench.atom("b", "requires: nope")
    assert [one.code for one in bench.check(bench.root).findings] == ["missing-reference"]


@pytest.mark.parametrize(
    ("header", "step"),
    [
        ("unit Old : Rule {", "write 'rule Old {'"),
        ("unit Old:AntiPattern{", "write 'anti-pattern Old {'"),
        ("unit Old : Ticket\n{", "one of the kinds fact, term"),
        ("prime Old extends Method {", "write 'method Old {'"),
        ("@sealed\nprime Old extends Knowledge {", "one of the kinds fact, term"),
        ("prime Old {", "one of the kinds fact, term"),
    ],
)
def test_each_header_of_the_successor_format_is_named_and_hides_no_atom(bench, header, step):
    old = "".join(f'{header}\n  id: "@t/{name}"\n}}\n' for name in "bc")
    bench.file("old.prime", old + "rule A { id: @t/a requires: [b, c] }")
    atoms, _, findings = bench.check()
    assert list(atoms) == ["@t/a"]
    assert [(one.code, one.nodes) for one in findings] == [("syntax", (f"@t/{n}",)) for n in "bc"]
    assert all("Kernary" in one.message and step in one.message for one in findings)
