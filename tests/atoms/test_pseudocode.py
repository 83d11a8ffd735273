"""Which lists are pseudocode, and what their items are."""

import pytest

from swaw_async.atoms.parser import parse
from tests.atoms.test_prime_parser import fields

LINES = [
    "@a/check-x on all document.text",
    "@a/check-x twice",
    "run @a/check-x",
    "@a/x then @a/y",
    '@a/x "strict" on the page',
    "@a/x @a/y -> both",
    "@a/x [one, two] -> pair",
    "@a/x { mode: fast } on all pages",
    "@a/x(page, { only: ['a', 'b'] }) -> left, right",
    "@a/x on headings, links and buttons",
    "PUBLISH a table of pages, owners, dates",
    "DEDUCT 4 per dead link, 1 per redirect",
    "for name, size in files:",
    "@a/x 检查 全部, 然后 继续",
]
ONLY_ON_THEIR_OWN_LINE = [
    "return left, right",
    "low, high = bounds(values)",
    "[low, high] = bounds(values)",
    "open the page, wait, close it",
    'say "one, two" twice, then stop',
    'print "done"',
    "1. open the page, then wait",
    "width = 3, height = 4",
    "@a/x on text, @a/y on links",
]


@pytest.mark.parametrize("key", ["body", "steps"])
@pytest.mark.parametrize("line", LINES)
def test_a_line_of_pseudocode_is_one_item_in_any_layout(key, line):
    for layout in ("[ %s ]", "[%s,]", "[\n  %s\n]", "[\r\n\t%s, // a, b\r\n]"):
        assert fields(f"rule X {{ {key}: {layout % line} }}") == {key: [line]}, layout


@pytest.mark.parametrize("line", ONLY_ON_THEIR_OWN_LINE)
def test_a_sentence_on_its_own_line_is_one_item(line):
    assert fields(f"rule X {{ steps: [\n  {line}\n] }}") == {"steps": [line]}
    assert fields(f"rule X {{ body: [\n  {line},\n  stop,\n] }}") == {"body": [line, "stop"]}


@pytest.mark.parametrize("key", ["body", "tags"])
@pytest.mark.parametrize(
    ("written", "items"),
    [
        ("[dark mode, high contrast]", ["dark mode", "high contrast"]),
        ("[keep it short, use plain words]", ["keep it short", "use plain words"]),
        ("[a b, c d,\n  e f]", ["a b", "c d", "e f"]),
        ("[\n  red, green\n  blue, black\n]", ["red", "green", "blue", "black"]),
        (
            '[\n  "a b c", "d" "e"\n  @t/a, @t/b @t/c\n]',
            ["a b c", "d", "e", "@t/a", "@t/b", "@t/c"],
        ),
        ('[\n  "a", and some words\n]', ["a", "and some words"]),
        ("[\n  rgb(0, 0, 0), rgb(9, 9, 9)\n]", ["rgb(0, 0, 0)", "rgb(9, 9, 9)"]),
        ("[\n  { a: 1 }, { a: 2 }\n  1 2, 3\n]", [{"a": "1"}, {"a": "2"}, "1", "2", "3"]),
        ("[a -> b, c -> d]", ["a -> b", "c -> d"]),
        ("[@t/a(x) -> y, @t/b(y), @t/c]", ["@t/a(x) -> y", "@t/b(y)", "@t/c"]),
        ("[@t/a on text, @t/b on links]", ["@t/a on text", "@t/b on links"]),
        ('[\n  |\n    a, b\n  "c"\n  d e f\n]', ["a, b", "c", "d e f"]),
    ],
)
def test_commas_still_part_the_items_of_an_ordinary_list(key, written, items):
    assert fields(f"rule X {{\n  {key}: {written}\n}}") == {key: items}


@pytest.mark.parametrize(
    "written",
    [
        "[\n  dark mode, high contrast\n]",
        "[\n  keep it short, use plain words,\n  name the cause\n]",
        "[WCAG 2.1 level AA, CSS grid, for children, size = 3, other]",
        "[http:, https:]",
    ],
)
def test_short_phrases_and_lines_that_end_in_commas_are_no_pseudocode(written):
    items = [item.strip() for item in written[1:-1].split(",")]
    assert fields(f"rule X {{ tags: {written} }}") == {"tags": items}


@pytest.mark.parametrize(
    "field",
    ["requires: %s", "see_also: %s", "relationships: { a: %s }", "composition: { must_avoid: %s }"],
)
@pytest.mark.parametrize("written", ['[@t/b c d, e "f"]', '[\n @t/b c d, e\n   "f"\n]'])
def test_under_a_verb_or_a_contract_each_word_is_a_reference(bench, field, written):
    bench.atom("a", field % written)
    atom = bench.open().get("@t/a")
    assert [edge.target for edge in atom.edges + atom.contract] == ["@t/b", *"cdef"]


@pytest.mark.parametrize("outer", ["notes: { requires", "contract: { steps"])
def test_a_key_that_makes_no_edge_may_hold_pseudocode(outer):
    (inner,) = fields(f"rule X {{ {outer}: [@a/x on all text] }} }}").values()
    assert list(inner.values()) == [["@a/x on all text"]]


PROCEDURE = """body: [
    // Read first, then judge.
    @t/open(site) -> pages
    for each page, oldest first:
      if page.age > 30:
        @t/check-links on all page.links

        "ask the owner"
      else:
        SKIP
    REPEAT
      WAIT 5 s, then poll
    PUBLISH pages, owners, dates
  ]"""
RENDERED = """## body
- @t/open(site) -> pages
- for each page, oldest first:
  - if page.age > 30:
    - @t/check-links on all page.links
    - ask the owner
  - else:
    - SKIP
- REPEAT
  - WAIT 5 s, then poll
- PUBLISH pages, owners, dates
"""


@pytest.mark.parametrize(("indent", "newline"), [("  ", "\n"), ("\t", "\r\n")])
def test_nesting_reaches_the_compiled_body(bench, indent, newline):
    bench.atom("a", PROCEDURE.replace("  ", indent).replace("\n", newline), kind="method")
    bench.compile()
    assert (bench.out / "@t/a/chunks/full.md").read_text("utf-8").endswith(RENDERED)


def test_a_nested_line_of_single_words_keeps_its_commas():
    (declaration,), _ = parse("rule X { body: [\n if it fails:\n   retry, abort\n] }")
    body = declaration.body.get("body")
    assert ([one.text for one in body.items], body.levels) == (
        ["if it fails:", "retry, abort"],
        (0, 1),
    )


@pytest.mark.parametrize(
    "written", ["[\n a\n   b\n]", '[\n "a b c"\n   "d"\n]', "[\n a b c,\n   d e f,\n]"]
)
@pytest.mark.parametrize("key", ["body", "tags"])
def test_uneven_indents_nest_no_ordinary_list(key, written):
    (declaration,), _ = parse(f"rule X {{ {key}: {written} }}")
    assert declaration.body.get(key).levels in ((), (0, 0))
