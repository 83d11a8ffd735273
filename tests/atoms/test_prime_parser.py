import random
import re
import sys
import unicodedata

import pytest

from swaw_async.atoms.grammar import LETTER
from swaw_async.atoms.parser import MAX_ERRORS, parse
from swaw_async.atoms.values import Items, Text


def plain(value):
    if isinstance(value, Text):
        return value.text
    if isinstance(value, Items):
        return [plain(item) for item in value.items]
    return {key: plain(inner) for key, inner in value.fields}


def fields(text):
    declarations, broken = parse(text)
    assert (len(declarations), broken) == (1, [])
    return plain(declarations[0].body)


def first_error(text):
    _, broken = parse(text)
    return next((one.error for one in broken), None)


RAW = [
    *("URL | Path", "string[]", "0..100", "100–300ms", "4 px", "-1.5", "true", "strong", "@a/b"),
    *('"low" | "high"', "(a: int, b: [x]) -> Out", "https://example.org/a//b", "src/**/*.ts"),
    *("Map<string, int>", "{ a: int }[]", "(0, 1]", "at 3:1", "1) first", "it's fine", "中文 文本"),
    *('call("a, ]",\n  b)', "a < b"),
    *("[0, 1)", "[0, len(a)) or [2, 3]", "[x] then y", "{a} then b", "{{a}}/{b}", "{a: 1} or so"),
    *("[text](https://example.org)", "use a:hover", '"x" https://example.org', '"x" or {y}'),
]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *((raw, raw) for raw in RAW),
        (r'"a\n\t\\\" \d"', 'a\n\t\\" \\d'),
        ('"two\nlines // kept"', "two\nlines // kept"),
        ('""', ""),
        ('"""\n    "q" { \\n\n      deeper\n  """', '"q" { \\n\n  deeper'),
        ('"""say "hi""""', 'say "hi"'),
        ("|\n    if x: }\n\n      // kept", "if x: }\n\n  // kept"),
        ('\n    "on the next line"', "on the next line"),
        ("high // why", "high"),
        ("very high /* why */", "very high"),
        ('[@a/b @a/c "d" "e", f\n g,, ]', ["@a/b", "@a/c", "d", "e", "f", "g"]),
        ("[\n @a/b(x, y) -> z\n if x > 2:\n do it\n]", ["@a/b(x, y) -> z", "if x > 2:", "do it"]),
        ('{ "a b": 1, 404: x 名: [] n?: {} }', {"a b": "1", "404": "x", "名": [], "n?": {}}),
        ("[1 2 3]", ["1", "2", "3"]),
        ('["@t/b" c]', ["@t/b", "c"]),
        ('[c "d e" g, "b"\tc]', ["c", "d e", "g", "b", "c"]),
        ("[1 2 -3.5 true [4] 5 // six\n]", ["1", "2", "-3.5", "true", ["4"], "5"]),
        ('[4 px, say it "loud", a, 1) first]', ["4 px", 'say it "loud"', "a", "1) first"]),
        ("[a, 1) first]", ["a", "1) first"]),
        ("[[0, 1), {a} b, [1, 2)]", ["[0, 1)", "{a} b", "[1, 2)"]),
        ('{"a":"x" "b":2 c:y d:[] e:z}', {"a": "x", "b": "2", "c": "y", "d": [], "e": "z"}),
        (
            '{ a: [] b { c: 1 d:2 } e: "" f {} }',
            {"a": [], "b": {"c": "1", "d": "2"}, "e": "", "f": {}},
        ),
        ("[{ a: 1 } { a: 2 }]", [{"a": "1"}, {"a": "2"}]),
    ],
)
def test_a_value_is_read_and_ends_where_it_should(written, value):
    assert fields(f"rule X {{\n  key: {written}\n  next: 1\n}}") == {"key": value, "next": "1"}


def test_one_line_needs_no_commas():
    text = '/* a */ rule X { id: "@t/a" domain: style requires: @t/b related: [c] } // z'
    assert fields(text) == {"id": "@t/a", "domain": "style", "requires": "@t/b", "related": ["c"]}


@pytest.mark.parametrize(
    "value", ['"1"', "1", "word", "@t/b", "[a]", "[0, 1)", "[a] b", '"a";', "ชื่อ"]
)
@pytest.mark.parametrize("space", ["", " "])
def test_an_edge_after_another_field_on_its_line_is_kept(value, space):
    assert fields(f"rule X {{ a:{space}{value} requires:{space}x }}")["requires"] == "x"
    assert fields(f"rule X {{ a: {value} see_also:x }}")["see_also"] == "x"


def test_every_combining_mark_is_part_of_a_word():
    signs = map(chr, range(sys.maxunicode + 1))
    marks = "".join(sign for sign in signs if unicodedata.category(sign)[0] == "M")
    assert re.sub(f"[{LETTER}]", "", marks) == ""


@pytest.mark.parametrize(
    "fault", ["x: }", 'x: "open\n}', "x: [1\n}", "x: 1", 'x: """\n}', "x: f(\n}"]
)
def test_reading_resumes_at_the_next_atom(fault):
    text = f'rule A {{ id: "@t/a"\n {fault}\nrule B {{ id: "@t/b" }}\nrule C {{ id: @t/c x: }}'
    declarations, broken = parse(text)
    assert [one.name for one in declarations] == ["B"]
    assert [one.ids for one in broken] == [["@t/a"], ["@t/c"]]


@pytest.mark.parametrize("quoting", ['y: """%s"""', 'y: "%s"', "/*%s*/"])
def test_reading_does_not_resume_inside_a_string_or_comment(quoting):
    example = quoting % "\nrule E { id: @t/e }\n"
    declarations, broken = parse(f"rule A {{ x: ,\n {example}\n}}\nrule B {{}}")
    assert ([one.name for one in declarations], len(broken)) == (["B"], 1)


@pytest.mark.timeout(60)
def test_errors_in_one_file_are_limited_and_later_ids_still_known():
    _, broken = parse("".join(f"rule A {{ id: @t/n{n} x: [\n" for n in range(10_000)))
    assert (len(broken), broken[-1].ids[-1]) == (MAX_ERRORS, "@t/n9999")
    assert "the rest is not checked" in broken[-1].error.message


@pytest.mark.parametrize(
    ("text", "line", "column", "cause"),
    [
        ('rule X {\n  a: "open\n}', 2, 6, "string is never closed"),
        ('rule X {\n  a: "open\n  requires: [@t/b]\n  b: "x"\n}', 2, 6, "other text on line 4"),
        ('rule X {\n  a: """open\n}', 2, 6, "never closed"),
        ("rule X {\n  a: [1, 2\n  b: 3\n}", 2, 6, "'[' is never closed"),
        ("rule X {\n  a: f(1\n  b: 3\n}", 2, 7, "'(' is never closed"),
        ("rule X {\n  a: 1\n", 1, 8, "'{' is never closed"),
        ("rule X {\n  a:\n  requires: [@t/b]\n}", 2, 3, "'a' has no value"),
        ("rule X {\n  requires: @t/a, @t/b\n}", 2, 19, "list in [ ]"),
        ("rule X {\n\t名称：值\n}", 2, 2, "plain colon"),
        ("rule X {\n  a:\n  requires:b\n}", 2, 3, "'a' has no value"),
        ("rule X {\n  a: {b}\n}", 2, 7, "expected key: value"),
        ("rule X {\n  a: {b: 1, c} d\n}", 2, 13, "expected key: value"),
        ("rule X {\n  a: [b] requires [c]\n}", 2, 10, "expected key: value"),
        ("rule X {\n  requires: [b] c\n}", 2, 17, "expected key: value"),
        ("rule X {\n  a: [\n  b] c\n}", 3, 6, "expected key: value"),
        ("rule X {}\n}", 2, 1, "expected an atom"),
        ("rule X\n  id: 1", 2, 3, "expected '{'"),
        ("\r\n\r\n /* open", 3, 2, "comment is never closed"),
    ],
)
def test_a_syntax_error_has_line_column_and_cause(text, line, column, cause):
    error = first_error(text)
    assert (error.code, error.line, error.column) == ("syntax", line, column)
    assert cause in error.message


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ("{a:", "}")])
def test_nesting_is_limited_to_64(opening, closing):
    def nested(depth):
        return first_error(f"rule X {{ a: {opening * depth}1{closing * depth} }}")

    assert nested(63) is None
    assert "more than 64 deep" in nested(64).message
    assert "more than 64 deep" in nested(100_000).message


PIECES = [
    *'{}[](),:|"\\@<>\n\r\t \0中',
    '"""',
    "//",
    "/*",
    "*/",
    "a",
    "id: ",
    "@t/a",
    "|\n",
    "rule ",
]


@pytest.mark.slow
@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "piece", [*PIECES, "a<", "a /", '\\"', "a:", '"a" ', "1 ", "[0, 1) ", "{a} ", " /*"]
)
def test_long_repetition_does_not_hang(piece):
    # Quadratic work would take minutes on these. Pieces that each cost a call are repeated less.
    count = 3000 if len(piece) > 1 or piece == ")" else 200_000
    for start in ("", "rule X { a: ", "rule X { a: [x ", 'rule X { a: """\n'):
        declarations, error = parse(start + piece * count)
        assert declarations == []
        assert error or not start


def test_fuzzed_text_parses_or_gives_an_error_inside_it(scenario):
    chance = random.Random(6)
    seeds = [path.read_text("utf-8") for path in sorted(scenario.iterdir())]
    errors = 0
    for _ in range(2000):
        text = chance.choice([*seeds, "rule X { a: ", "rule X { a: [ ] }"])
        for _ in range(chance.randint(1, 5)):
            at = chance.randrange(len(text) + 1)
            noise = "".join(chance.choices(PIECES, k=chance.randrange(4)))
            text = text[:at] + noise + text[at + chance.choice([0, 0, 1, 9]) :]
        if error := first_error(text):
            errors += 1
            lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
            assert 1 <= error.column <= len(lines[error.line - 1]) + 1, text
    assert 100 < errors < 1900
