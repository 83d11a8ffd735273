"""A log as the page gets it: in pages, drawn, and searched."""

import io

import pytest

from swaw_async.api.run_files import StoredLog
from swaw_async.web.logs.pages import PAGE_BYTES, read_page
from swaw_async.web.logs.search import MOST_MATCHES, search


def log_of(stdout, stderr=b""):
    return StoredLog(io.BytesIO(stdout), io.BytesIO(stderr), io.BytesIO())


def parts_of(data, **asked):
    page = read_page(log_of(data), None, None, **asked)
    return [part for block in page["blocks"] for part in block["parts"]]


@pytest.mark.parametrize(
    "text", ["一行字 line\n" * 20_000, "字" * 90_000], ids=["lines", "one-line"]
)
def test_pages_meet_exactly_in_both_directions(text):
    log = log_of(text.encode())
    forth, back = [read_page(log, 0, None)], [read_page(log, None, None)]
    while forth[-1]["end"] < forth[-1]["size"]:
        forth.append(read_page(log, forth[-1]["end"], None))
    while back[0]["start"]:
        back.insert(0, read_page(log, None, back[0]["start"]))
    for pages in (forth, back):
        assert "".join(page["text"] for page in pages) == text
        assert max(page["end"] - page["start"] for page in pages) < PAGE_BYTES * 1.1


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (b"\x1b[31mred\x1b[0m\r\n\xff\x07", "red\n\\xff\\x07"),
        # What `tput sgr0` ends a colour with, a colour in the form with colons, and a link.
        (b"\x1b[38:5:1mred\x1b(B\x1b[m \x1b]8;;file:///a\x1b\\link\x1b]8;;\x07", "red link"),
        (b"10%\r50%\r100%\ndone", "100%\ndone"),
        (b"loading\rok", "okading"),
        (b"loading\rok\x1b[K", "ok"),
        (b"loading\x1b[2K\x1b[1Gok", "ok"),
        (b"wait |\x08/\x08-\x08\x08\x08\x08\x08\x08\x08\x08W", "Wait -"),
        (b"a 1\nb 1\n\x1b[2Aa 2\n\x1b[1Bend", "a 2\nb 1\nend"),
        (b"kept\n\x1b[2J\x1b[Hafter", "kept\nafter"),
        (b"\x1b[999999999Cx", " " * 200 + "x"),
    ],
)
def test_it_is_drawn_as_in_a_terminal(written, shown):
    assert read_page(log_of(written), None, None)["text"] == shown


@pytest.mark.parametrize(
    ("sequence", "look"),
    [
        ("1;31", {"bold": True, "colour": 1}),
        ("30;107", {"colour": 0, "background": 15}),
        ("38;5;196;4", {"colour": "#ff0000", "underline": True}),
        ("48;5;232", {"background": "#080808"}),
        ("38;2;1;2;300", {"colour": "#0102ff"}),
        ("38:2::1:2:3", {"colour": "#010203"}),
        ("1;31;22;39", {}),
        ("58;5;1", {}),
    ],
)
def test_colours(sequence, look):
    assert parts_of(f"\x1b[{sequence}mx\x1b[m".encode()) == [("x", look)]


def test_stderr_has_lines_and_colours_of_its_own():
    page = read_page(log_of(b"\x1b[31mout", b"\rerr\n"), None, None)
    assert page["text"] == "out\nerr\n"
    assert page["blocks"][1] == {"isStderr": True, "parts": [("err\n", {})]}


def test_a_search_ignores_case_and_what_is_no_text():
    data = "\x1b[01;31m\x1b[KÉrror\x1b[m\x1b[K: 31 失败\n".encode()
    for text, count in (("érror: 31", 1), ("31", 1), ("K", 0), ("失败", 1), ("e.ror", 0)):
        assert len(search(log_of(data), text, lambda: None)[0]) == count, text
    marks = [(text, look["mark"]) for text, look in parts_of(b"a b a", find="A", at=4) if look]
    assert marks == [("a", "match"), ("a", "current")]


def test_a_search_finds_each_match_once_wherever_it_lies():
    border = 4 * 2**20
    log = log_of(b"." * (border - 9) + b"needle" * 3 + b"." * border)
    offsets, has_more = search(log, "needle", lambda: None)
    assert (offsets, has_more) == ([border - 9, border - 3, border + 3], False)
    assert "needle" in read_page(log, None, None, "needle", offsets[0])["text"]
    offsets, has_more = search(log, ".", lambda: None)
    assert (len(offsets), has_more) == (MOST_MATCHES, True)


def test_a_progress_bar_does_not_push_the_other_lines_off_the_page():
    bar = b"".join(b"\r%5d of 30000 [%s]" % (n, b"#" * 30) for n in range(1, 30_001))
    log = log_of(b"first\n" + bar + b"\nlast\n")
    for start in (None, 0):
        assert read_page(log, start, None)["text"] == f"first\n30000 of 30000 [{'#' * 30}]\nlast\n"
    (at,), _ = search(log, "last", lambda: None)
    assert ("last", {"mark": "current"}) in read_page(log, 0, None, "last", at)["blocks"][0][
        "parts"
    ]


@pytest.mark.parametrize("redrawings", [2, 100])
def test_a_match_that_was_drawn_over_marks_its_line(redrawings):
    data = b"one\n\rneedle" + b"\rprogress" * redrawings + b"\ntwo"
    parts = parts_of(data, find="needle", at=data.index(b"needle"))
    assert parts == [("one\n", {}), ("", {"mark": "drawn-over"}), ("progress\ntwo", {})]
