"""`--watch` on a pseudo-terminal."""

import sys

import pytest

from tests.support.terminal import Pty, fcntl, termios

pytestmark = pytest.mark.slow


@pytest.fixture
def terminal():
    made = Pty(120, 50)
    yield made
    made.close()


def watch_on(terminal, project, name):
    return project.popen(
        *("run", name, "--watch"),
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal.slave),
        env={"TERM": "xterm"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )


def test_a_breakpoint_works_in_each_round_and_a_question_is_asked_once(project, terminal):
    project.write("t.py", "x = 20\nbreakpoint()\npass\n")
    project.write("swaw.toml", f'[tasks]\nt = {{ run = "{sys.executable} t.py", confirm = "Go?" }}')
    modes = termios.tcgetattr(terminal.slave)
    process = watch_on(terminal, project, "t")
    terminal.shows("Go?")
    terminal.type("y\n")
    terminal.shows("(Pdb)")
    project.write("t.py", "x = 300\nprint('second')\nbreakpoint()\npass\n")
    terminal.until(lambda: "(Pdb)" in terminal.text.partition("second")[2])
    terminal.type("p x * 1111\n")
    terminal.shows("333300")
    terminal.type("c\n")
    terminal.shows("waiting for changes")
    terminal.type("\x03")
    assert terminal.finish(process) == 130
    assert terminal.text.count("Go?") == 1
    assert termios.tcgetattr(terminal.slave) == modes


@pytest.mark.parametrize("more", ["", ', ready = { log = "serving" }'])
def test_ctrl_c_at_a_task_with_the_keyboard_ends_the_watch(project, terminal, more):
    project.write("swaw.toml", f'[tasks]\nt = {{ run = "echo serving; sleep 600"{more} }}')
    process = watch_on(terminal, project, "t")
    terminal.shows("waiting for changes" if more else "serving")
    terminal.type("\x03")
    assert terminal.finish(process) == 130


def test_ctrl_c_at_the_question_ends_the_watch(project, terminal):
    project.write("swaw.toml", '[tasks]\nt = { run = "true", confirm = "Go?" }')
    process = watch_on(terminal, project, "t")
    terminal.shows("Go?")
    terminal.type("\x03")
    assert terminal.finish(process) == 130
    assert not project.run_ids()
