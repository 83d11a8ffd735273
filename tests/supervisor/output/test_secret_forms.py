"""The forms in which programs print a secret."""

import base64
import json
import os
import random
import subprocess
import sys
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swaw_async.supervisor.output.form_search import FormSearch
from swaw_async.supervisor.output.masking import Masker
from swaw_async.supervisor.output.secret_forms import secret_forms

BODY = base64.b64encode(random.Random(1).randbytes(150)).decode()
KEY = "\n".join(["-----BEGIN KEY-----", *textwrap.wrap(BODY, 64), "-----END KEY-----", ""])
PASSWORD = "p@ss w/o~r'd+(ü)*&=?>>>"


def masked(value, output, size=None):
    data = output.encode()
    masker, size = Masker(secret_forms(["S"], [{"S": value}])), size or len(data)
    pieces = [masker.feed(data[at : at + size]) for at in range(0, len(data), size)]
    return b"".join([*pieces, masker.finish()]).decode()


def parts_of(text, length):
    return {text[at : at + length] for at in range(len(text) - length + 1)}


@pytest.mark.parametrize("size", [None, 1, 7])
@pytest.mark.parametrize(
    "printed",
    [
        textwrap.indent(KEY, "    "),
        textwrap.indent(KEY, "12:00 debug | "),
        " ".join(KEY.split()),
        KEY.replace("\n", ""),
        KEY.replace("\n", ","),
        KEY.replace("\n", "\r\n"),
        json.dumps(KEY.replace("\n", "\r\n")),
        repr(KEY.splitlines()),
        KEY.splitlines()[2],
    ],
    ids=range(9),
)
def test_no_line_of_a_key_shows(printed, size):
    for value in (KEY, KEY.replace("\n", "\r\n"), KEY.replace("\n", "\\n")):
        shown = masked(value, f"<{printed}>", size)
        assert not parts_of(shown, 5) & parts_of(BODY, 5), shown
        assert (shown[0], shown[-1]) == ("<", ">")


def test_short_lines_are_masked_only_together():
    assert masked("{\n1\n}", "{ 1 } and {\r\n1\r\n}, but 1 and }") == "*** and ***, but 1 and }"


@pytest.mark.parametrize(
    "printed",
    [
        quote(PASSWORD),
        quote(PASSWORD, safe=""),
        quote_plus(PASSWORD),
        "p%40ss%20w%2Fo~r'd%2B(%C3%BC)*%26%3D%3F%3E%3E%3E",  # JavaScript
        "p%40ss+w%2Fo%7Er%27d%2B%28%C3%BC%29*%26%3D%3F%3E%3E%3E",  # Java
        quote_plus(PASSWORD).lower(),
        PASSWORD.replace("'", "'\\''"),
    ],
)
def test_url_encoding_and_shell_quoting(printed):
    assert masked(PASSWORD, f"https://me:{printed}@host") == "https://me:***@host"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("user", ["", "a", "ab", "abc:"])
def test_base64_at_any_offset(encode, user):
    encoded = encode(f"{user}{PASSWORD}\n".encode()).decode()
    before, after = masked(PASSWORD, encoded).split("***")
    assert encoded.startswith(before) and len(before) == -(-len(user) * 4 // 3)
    assert encoded.endswith(after) and len(after) <= 5


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\n    ", "\x1bD"])
@pytest.mark.parametrize("width", [60, 64, 76])
def test_wrapped_base64_shows_at_most_three_characters_wherever_it_is_cut(width, line_end):
    for before in range(38, 60):
        encoded = base64.b64encode(bytes(before) + KEY.encode()).decode()
        output = line_end.join(textwrap.wrap(encoded, width)) + line_end
        for size in (None, 50, width + len(line_end)):
            head, tail = masked(KEY, output, size).split("***")
            assert len(head.replace(line_end, "")) <= -(-before * 4 // 3) + 3
            assert len(tail.replace(line_end, "")) <= 5


@pytest.mark.parametrize("size", [None, 7])
@pytest.mark.parametrize("separator", ["\n# ", " ", "\\n"])
@pytest.mark.parametrize("width", [64, 76])
def test_the_lines_of_base64_are_masked_whatever_stands_between(width, separator, size):
    encoded = base64.b64encode(KEY.encode()).decode()
    shown = masked(KEY, separator.join(textwrap.wrap(encoded, width)), size)
    assert not parts_of(shown, 6) & parts_of(encoded, 6), shown


@pytest.mark.parametrize("changed", [" ".join(KEY.split()), KEY.replace("\n", "\r\n")])
def test_base64_of_a_key_with_other_line_ends(changed):
    assert len(masked(KEY, base64.b64encode(changed.encode()).decode())) < 10


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", "export -p | grep ' S='"],
        ["bash", "-c", 'printf %q "$S"'],
        ["sh", "-c", "export -p | grep ' S='"],
        [sys.executable, "-c", "import os, shlex; print(shlex.quote(os.environ['S']))"],
        [sys.executable, "-c", "import os; print({'s': os.environ['S']})"],
    ],
    ids=range(5),
)
def test_as_real_programs_quote_it(command):
    value = "hunter2$ e'c\"r\\e!t&`x`;#~=,%"
    printed = subprocess.check_output(command, env=os.environ | {"S": value}, text=True)
    assert "hunter2" in printed and "hunter2" not in masked(value, printed)


@pytest.mark.parametrize("printed", [r"a\u003cb\u0026c/d", r"a<b&c\/d"])
def test_json_as_go_and_php_write_it(printed):
    assert masked("a<b&c/d", printed) == "***"


def test_the_secret_fields_of_json_are_masked_in_any_layout():
    account = {"project": "rainfall", "token_uri": "https://x/", "in": {"private_key": KEY}}
    shown = masked(json.dumps(account), json.dumps(account, indent=2) + KEY)
    assert "rainfall" in shown and "https://x/" in shown
    assert not parts_of(shown, 5) & parts_of(BODY, 5)


def test_a_line_end_after_the_value_takes_none_from_the_output():
    assert masked("hunter2\n", "hunter2\nnext") == "***\nnext"


@given(
    st.lists(st.text("ab", min_size=1, max_size=7), min_size=1), st.text("ab"), st.integers(0, 9)
)
def test_the_search_finds_the_first_place_at_which_a_form_may_begin(forms, text, earliest):
    places = range(earliest, len(text))
    begun = (at for at in places for one in forms if one[:-1].startswith(text[at:]))
    search = FormSearch(tuple(one.encode() for one in forms))
    assert search.possible_beginning(text.encode(), earliest) == next(begun, len(text))


def test_a_whole_line_is_not_held_back():
    masker = Masker(secret_forms(["S"], [{"S": "abcdefgh"}]))
    for line in (b"ready abcdefg\n", b"id " + b"0" * 61 + b"abc\n"):
        assert masker.feed(line) == line


def test_output_without_a_secret_is_unchanged():
    choices = ["\n", "\r", "\x1b", "[31m", "D", "A" * 30, BODY[:9], " ", "-----", "%", "ü"]
    chance = random.Random(2)
    for size in range(1, 60):
        output = "".join(chance.choices(choices, k=80))
        assert masked(KEY, output, size) == output
