import asyncio
import contextlib
import re
import signal
import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swaw_async.cli.console import Console, Terminal
from swaw_async.cli.invocation import Invocation
from swaw_async.cli.live import view as live
from swaw_async.cli.live.frame import Painter
from swaw_async.cli.main import run_command_line
from swaw_async.client.options import CommandLine
from swaw_async.reports.escapes import safe_for_terminal
from swaw_async.reports.progress import Activity, Progress
from tests.support import CollectingOutlet
from tests.support.terminal import Pty

GATE = "until [ -e $P/go ]; do sleep 0.02; done"
ENV = {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
COLOUR = re.compile(rb"\x1b\[[0-9;:]*m")
NOISE = (
    b"\x1b[2J\x1b[H\x1b[?25l\x1b[?1049h\x1b]0;title\x07\x1b(0\x1b[5Acleared\n"
    b"10%\r20%\r\x1b[31mred \xff\x08\x0e\xc2\x9b2J\n\x1b]unended"
)


@pytest.fixture
def pty():
    with contextlib.closing(Pty()) as made:
        yield made


def start(project, pty, *words, env=None, **streams):
    streams = {"stdout": pty.slave, "stderr": pty.slave} | streams
    return project.popen("core/ci/.tree", *words, env=ENV | (env or {}), **streams)


def has_no_view(pty):
    return not re.search("running|━|─", pty.text) and not pty.screen.cursor.hidden


@pytest.mark.slow
def test_the_view_stays_whole_beneath_any_output_and_gives_way_to_the_summary(either, pty):
    either.write("noise", NOISE)
    either.sh("core/ci/bad", "exit 3")
    either.sh("core/ci/slow", GATE)
    loud = "until [ -e $P/speak ]; do sleep 0.02; done; seq 300; cat $P/noise; cat $P/noise >&2"
    either.sh("core/ci/loud", loud)
    process = start(either, pty, "-j", "3")
    pty.shows("2 running, 1 failed")
    either.write("speak", "")
    pty.until(lambda: "1 running" in pty.lines[-2] and pty.lines[-1].endswith("core/ci/slow"))
    assert re.fullmatch(r"━+─+ 2/3  \d+s", pty.lines[-3])
    assert re.fullmatch(r". +\d+s core/ci/slow", pty.lines[-1])
    assert pty.lines[-4].startswith("[OK] core/ci/loud")
    either.write("go", "")
    assert pty.finish(process) == 1
    assert has_no_view(pty)
    shown = re.findall(r"^\[core/ci/loud\] (.*)", pty.text, re.MULTILINE)
    assert [line for line in shown if line.isdigit()] == [str(n) for n in range(1, 301)]
    assert (shown.count("cleared"), shown.count("20%"), pty.screen.title) == (2, 2, "")
    assert pty.text.startswith("[RUN] ")
    assert "2 succeeded, 1 failed" in pty.text
    assert pty.screen.cursor.attrs.fg == "default"
    assert b"\x1b[31mred" in pty.raw


@pytest.mark.slow
def test_redirected_stdout_keeps_its_bytes_and_no_color_is_obeyed(project, pty):
    project.write("noise", b"\x1b[31mred\xff\x1b[2J\n")
    project.sh("core/ci/one", f"{GATE}; cat $P/noise; cat $P/noise >&2; exec sleep 100")
    with open(project.root / "out", "wb") as out:
        process = start(project, pty, stdout=out, env={"NO_COLOR": "1", "LC_ALL": "C"})
    pty.shows("1 running")
    assert pty.raw.isascii()
    project.write("go", "")
    pty.until(lambda: (project.root / "out").read_bytes() and "one] red" in pty.text)
    process.terminate()
    assert pty.finish(process) == 143
    assert (project.root / "out").read_bytes() == b"[core/ci/one] \x1b[31mred\xff\x1b[2J\n"
    assert not COLOUR.search(pty.raw)


def test_the_time_left_is_shown_and_an_interrupt_leaves_a_clean_terminal(project, pty):
    project.sh("core/ci/one", GATE)
    project.write("go", "")
    project.tree("core/ci/.tree")
    project.sh("core/ci/two", requires=["../one"])
    (project.root / "go").unlink()
    process = start(project, pty)
    pty.shows("s left")
    pty.type("typed ahead")
    process.send_signal(signal.SIGINT)
    assert pty.finish(process) == 130
    assert has_no_view(pty)
    assert pty.lines[-1].startswith("Resume with") or "Resume with" in pty.lines[-2]
    assert pty.raw.rindex(b"\x1b[?7h") > pty.raw.rindex(b"\x1b[?7l")


@pytest.mark.parametrize(
    ("words", "term", "is_terminal", "has_view"),
    [
        ([], "xterm", True, True),
        ([], "xterm", False, False),
        ([], "dumb", True, False),
        (["--events"], "xterm", True, False),
    ],
)
def test_only_a_capable_terminal_gets_the_view(
    project, monkeypatch, words, term, is_terminal, has_view
):
    monkeypatch.setattr(live, "_FIRST_FRAME_SECONDS", 0)
    project.sh("core/ci/one")
    outlet, caller = CollectingOutlet(), project.caller(ENV | {"TERM": term})
    console = Console(outlet, Terminal(is_terminal, is_terminal))
    call = Invocation(CommandLine(["core/ci/.tree", *words]), caller, console)
    assert asyncio.run(run_command_line(call)) == 0
    assert b"1 succeeded" in outlet.streams[2]
    assert (b"\x1b" in outlet.streams[2], b"0/1" in outlet.streams[2]) == (has_view, has_view)


@pytest.mark.parametrize(("columns", "rows"), [(80, 24), (40, 12), (20, 6), (2, 2)])
def test_two_hundred_running_nodes_fit_the_screen(columns, rows):
    progress = Progress(
        SimpleNamespace(nodes=[SimpleNamespace(callable=True, template=None)] * 10_000)
    )
    progress.counts |= {"succeeded": 4000, "failed": 1000}
    for number in range(200):
        progress.running[f"core/{'deep/' * 30}n{number}"] = Activity(time.monotonic() - 75, "")
    painter = Painter(colour=False, unicode=True)
    lines = painter.paint(Terminal(True, True, columns, rows), progress, 4000, 200)
    assert 0 < len(lines) <= rows // 2
    assert max(map(len, lines)) < columns
    if columns >= 40:
        assert lines[0].endswith("5,000/10,000  1h06m  ~3m20s left")
        assert re.fullmatch(r".  1m1\ds ….*/deep/n0", lines[2])
        assert lines[-1].strip() == f"and {200 - len(lines) + 3} more"


PIECES = [b"\x1b", b"[", b"]", b"31", b"m", b"J", b"\x07", b"\n", b"\r", b"\xc2\x9b", b"\xff", b"?"]


@given(st.lists(st.sampled_from(PIECES)).map(b"".join), st.booleans())
def test_nothing_but_colour_reaches_the_terminal(data, colour):
    safe = safe_for_terminal(data + b"\n", colour=colour)
    assert safe.count(b"\n") == data.count(b"\n") + 1
    plain = COLOUR.sub(b"", safe) if colour else safe
    assert plain.decode().replace("\n", "").isprintable()
    assert all(line.endswith(b"\x1b[0m") for line in safe.split(b"\n") if b"\x1b" in line)


def test_a_job_in_the_background_prints_plain_lines(project, pty):
    project.sh("core/ci/t", GATE)
    # The wrapper keeps the terminal's foreground, as a shell does for `swaw ... &`.
    code = "import fcntl, subprocess, sys, termios; fcntl.ioctl(2, termios.TIOCSCTTY, 0); "
    code += "subprocess.run(sys.argv[1:], process_group=0)"
    process = start(project, pty, prefix=["python", "-c", code], start_new_session=True)
    pty.shows("[RUN]")
    threading.Timer(1, project.write, ("go", "")).start()  # Time enough for a view to appear.
    pty.finish(process)
    assert b"1 succeeded" in pty.raw and b"\x1b" not in pty.raw
