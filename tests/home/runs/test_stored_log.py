"""stdout and stderr, read as one."""

import itertools
import os
import random

import pytest

from swaw_async.home.runs.log_order import HEADER, POINT
from swaw_async.home.runs.record import log_stem
from swaw_async.home.runs.stored_log import open_log
from swaw_async.supervisor.output.capture import Capture


def store(directory, writes):
    (directory / "_logs").mkdir()
    stem = log_stem(str(directory), "core/a", 1)
    capture = Capture("core/a", stem, None, None, pytest.fail)
    for stream, data in writes:
        capture.write(stream, data)
    capture.close()
    return stem


def whole(directory, kind="both"):
    with open_log(str(directory), "core/a", 1, kind) as log:
        return log.read(0, log.size)


@pytest.mark.parametrize("seed", range(20))
def test_whole_lines_keep_their_order_in_every_part(tmp_path, seed):
    draw = random.Random(seed)
    writes = [(draw.choice((1, 2)), b"%d\n" % n * draw.randint(1, 3)) for n in range(40)]
    store(tmp_path, writes)
    expected = [(stream == 2, byte) for stream, data in writes for byte in data]
    cuts = sorted(draw.sample(range(len(expected) + 9), 12))
    with open_log(str(tmp_path), "core/a", 1, "both") as log:
        for start, end in itertools.combinations([0, *cuts], 2):
            found = [(one.is_stderr, byte) for one in log.pieces(start, end) for byte in one.data]
            assert found == expected[start:end]


def test_a_line_is_not_split_by_the_other_stream(tmp_path):
    store(tmp_path, [(1, b"one\ntw"), (2, b"warn\nha"), (1, b"o\n"), (2, b"lf\n"), (1, b"end")])
    assert whole(tmp_path) == b"one\nwarn\ntwo\nhalf\nend"
    assert whole(tmp_path, "stderr") == b"warn\nhalf\n"


def test_stdout_before_stderr_needs_no_file(tmp_path):
    stem = store(tmp_path, [(1, b"a\n"), (1, b"b\n"), (2, b"c\n")])
    assert not os.path.exists(stem + ".order")
    assert whole(tmp_path) == b"a\nb\nc\n"


@pytest.mark.parametrize("order", [b"", b"another format\n" * 9, HEADER + POINT.pack(0, 99)])
def test_an_order_that_does_not_fit_loses_nothing(tmp_path, order):
    stem = store(tmp_path, [(2, b"first\n"), (1, b"second\n")])
    with open(stem + ".order", "wb") as file:
        file.write(order)
    assert whole(tmp_path) == b"second\nfirst\n"


def test_a_resume_keeps_the_order(project):
    seen = 'until [ -s "$SWAW_RUN_DIR"/_logs/core~r~a.1.stderr ]; do sleep 0.01; done'
    project.sh("core/r/a", f"echo first >&2; {seen}; echo second")
    project.sh("core/r/b", "exit 1")
    project.call("core/r/.tree")
    resumed = project.call("runs", "resume", "last", "--json").json
    assert resumed["nodes"]["core/r/a"]["reason"] == "resumed"
    with open_log(str(project.runs / resumed["runId"]), "core/r/a", 1, "both") as log:
        assert log.read(0, log.size) == b"first\nsecond\n"
