import random

import pytest

from swaw_async.atoms.parser import parse
from swaw_async.atoms.values import Items, Text


def plain(value):
    if isinstance(value, Text):
        return value.text
    if isinstance(value, Items):
        return [plain(item) for item in value.items]
    return {key: plain(inner) for key, inner in value.fields}


def fields(text):
    (declaration,), error, _ = parse(text)
    assert error is None
    return plain(declaration.body)


RAW = [
    *("URL | Path", "string[]", "0..100", "100–300ms", "4 px", "-1.5", "true", "strong", "@a/b"),
    *('"low" | "high"', "(a: int, b: [x]) -> Out", "https://example.org/a//b", "src/**/*.ts"),
    *("Map<string, int>", "{ a: int }[]", "(0, 1]", "at 3:1", "1) first", "it's fine", "中文 文本"),
    *('call("a, ]",\n  b)', "a < b"),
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
        ("[{ a: 1 } { a: 2 }]", [{"a": "1"}, {"a": "2"}]),
    ],
)
def test_a_value_is_read_and_ends_where_it_should(written, value):
    assert fields(f"rule X {{\n  key: {written}\n  next: 1\n}}") == {"key": value, "next": "1"}


def test_one_line_needs_no_commas():
    text = '/* a */ rule X { id: "@t/a" domain: style requires: @t/b related: [c] } // z'
    assert fields(text) == {"id": "@t/a", "domain": "style", "requires": "@t/b", "related": ["c"]}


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
        ("rule X {}\n}", 2, 1, "expected an atom"),
        ("rule X\n  id: 1", 2, 3, "expected '{'"),
        ("\r\n\r\n /* open", 3, 2, "comment is never closed"),
    ],
)
def test_a_syntax_error_has_line_column_and_cause(text, line, column, cause):
    error = parse(text).error
    assert (error.code, error.line, error.column) == ("syntax", line, column)
    assert cause in error.message


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ("{a:", "}")])
def test_nesting_is_limited_to_64(opening, closing):
    def nested(depth):
        return parse(f"rule X {{ a: {opening * depth}1{closing * depth} }}").error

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


@pytest.mark.timeout(60)
@pytest.mark.parametrize("piece", [*PIECES, "a<", "a /", '\\"', "a:", '"a" '])
def test_long_repetition_does_not_hang(piece):
    # Quadratic work would take minutes on these. Pieces that each cost a call are repeated less.
    count = 3000 if len(piece) > 1 or piece == ")" else 200_000
    for start in ("", "rule X { a: ", "rule X { a: [x ", 'rule X { a: """\n'):
        declarations, error, _ = parse(start + piece * count)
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
        if error := parse(text).error:
            errors += 1
            lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
            assert 1 <= error.column <= len(lines[error.line - 1]) + 1, text
    assert 100 < errors < 1900
