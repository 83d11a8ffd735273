"""Tasks get the caller's stdin and terminal, with the host and without it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
import tomlkit

from tests.support import SWAW, has_whole_line, wait_until
from tests.support.terminal import Pty, fcntl, termios

WAIT = "echo $$ > pid; echo waiting; until [ -e go ]; do sleep 0.02; done"


def declare(project, **tasks):
    project.write("swaw.toml", tomlkit.dumps({"tasks": tasks}))


class Shell(Pty):
    """A shell with job control that, unlike bash, never repairs the terminal's modes."""

    def __init__(self, project):
        super().__init__(100, 40)
        self.modes = termios.tcgetattr(self.slave)
        environment = project.env | {"PS1": "last=$? ", "TERM": "xterm", "NO_COLOR": "", "ENV": ""}
        self.process = subprocess.Popen(
            ["sh", "-i"],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            cwd=project.root,
            env=environment,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def swaw(self, words):
        self.type(f"{' '.join(SWAW)} {words}; echo code=$?\n")

    def has_its_modes(self):
        return termios.tcgetattr(self.slave) == self.modes

    def is_interrupted(self):
        """The shell has dropped the rest of its line, as it does for any program."""
        self.shows("last=130")
        assert self.has_its_modes() and "code=130" not in self.text

    def ends_with(self, code):
        self.shows(f"code={code}")
        assert self.has_its_modes()


@pytest.fixture
def shell(either):
    made = Shell(either)
    yield made
    made.close()
    made.process.kill()
    made.process.wait()


def module_of(project):
    wait_until(lambda: has_whole_line(project.root / "pid"))
    return psutil.Process(int((project.root / "pid").read_text()))


@pytest.mark.slow
def test_piped_data_reaches_a_named_task_and_a_node_with_the_option(either):
    declare(either, count="wc -l")
    either.sh("core/wc", "wc -l")

    def piped(*words):
        with either.write("data", "a\nb\n").open() as data:
            return either.swaw(*words, stdin=data)

    assert piped("count").out.strip() == "2"
    assert piped("--stdin", "core/wc").out.strip() == "2"
    closed = piped("core/wc")
    assert closed.out.strip() == "0" and "--stdin" in closed.err


@pytest.mark.slow
def test_a_cached_task_with_piped_data_neither_takes_nor_stores_a_result(either):
    declare(either, show={"run": "cat", "cache": True, "sources": ["swaw.toml"]})
    for text in ("one", "", "two", ""):
        with either.write("data", text).open() as data:
            assert either.swaw("show", stdin=data).out == text


@pytest.mark.slow
def test_pdb_takes_commands_and_survives_ctrl_c(either, shell):
    either.write("bug.py", "x = 6\nbreakpoint()\nprint('went', 'on')\n")
    declare(either, debug=f"{sys.executable} bug.py")
    shell.swaw("debug")
    shell.shows("(Pdb)")
    shell.type("\x03")
    shell.shows("KeyboardInterrupt")
    shell.type("p x * 1111\n")
    shell.shows("6666")
    shell.type("c\n")
    shell.ends_with(0)
    assert "went on" in shell.text


@pytest.mark.slow
def test_a_password_is_not_echoed_and_a_secret_is_masked(either, shell):
    either.write("ask.py", "import getpass\nprint('got', getpass.getpass('Word: '), 'end')\n")
    run = f"{sys.executable} ask.py"
    declare(either, ask={"run": run, "secrets": ["KEY"]})
    shell.type("export KEY=hunter$((1+1))\n")
    shell.swaw("ask")
    shell.shows("Word:")
    shell.type("hunter2\n")
    shell.ends_with(0)
    stored = either.swaw("runs", "logs", "last").out
    assert "got *** end" in shell.text and "got *** end\n" in stored
    assert "hunter2" not in shell.text + stored


@pytest.mark.slow
def test_a_resize_reaches_the_task(either, shell):
    declare(either, size=f"trap 'stty size' WINCH; stty size; {WAIT}")
    shell.swaw("size")
    shell.shows("40 100")
    termios.tcsetwinsize(shell.slave, (30, 90))
    shell.shows("30 90")
    either.write("go", "")
    shell.ends_with(0)


@pytest.mark.slow
@pytest.mark.parametrize(("start", "presses"), [(":", 1), ("trap 'echo caught' INT", 3)])
def test_ctrl_c_interrupts_the_run_without_a_retry(either, shell, start, presses):
    declare(either, wait={"run": f"set +e; {start}; echo >> tries; {WAIT}", "retries": 2})
    shell.swaw("wait")
    shell.shows("waiting")
    shell.type("\x03" * presses)
    shell.is_interrupted()
    assert (either.root / "tries").read_text() == "\n"


def test_ctrl_z_stops_the_task_and_fg_gives_it_the_keyboard_again(either, shell):
    declare(either, ask='echo $$ > pid; echo waiting; read word; echo "got $word"')
    shell.swaw("ask")
    shell.shows("waiting")
    module = module_of(either)
    shell.type("\x1a")
    shell.shows(f"code={128 + signal.SIGTSTP}")
    stopped = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    shell.until(lambda: module.status() in stopped and shell.has_its_modes())
    shell.type("fg; echo code=$?\n")
    shell.until(lambda: not shell.has_its_modes())
    shell.type("this\n")
    shell.ends_with(0)
    assert "got this" in shell.text


@pytest.mark.slow
def test_parallel_tasks_write_to_terminals_and_redirected_output_stays_exact(either, shell):
    probe = "if [ -t 1 ]; then echo screen; else echo plain; fi"
    declare(either, a=probe, b=probe)
    shell.swaw("a b")
    shell.ends_with(0)
    assert shell.text.count("] screen") == 2
    shell.swaw("a > out; (exit 7)")
    shell.ends_with(7)
    assert (either.root / "out").read_bytes() == b"plain\n"


@pytest.mark.slow
def test_other_output_waits_for_an_interactive_node(either, shell):
    ask = {"run": 'touch asked; printf "Name: "; read name; echo "hi $name"', "interactive": True}
    other = "until [ -e asked ]; do sleep 0.02; done; echo noise; echo $$ > pid"
    declare(either, ask=ask, other=other)
    shell.swaw("ask other -j2")
    shell.shows("Name:")
    module_of(either)
    shell.type("Ada\n")
    shell.ends_with(0)
    assert shell.text.index("hi Ada") < shell.text.index("noise")


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["client", "host"])
@pytest.mark.parametrize("via", ["host"])
def test_the_modes_are_restored_after_a_kill(either, shell, victim):
    declare(either, wait=WAIT)
    shell.swaw("wait")
    shell.shows("waiting")
    assert not shell.has_its_modes()
    (client,) = psutil.Process(shell.process.pid).children()
    os.kill(client.pid if victim == "client" else module_of(either).ppid(), signal.SIGKILL)
    shell.until(shell.has_its_modes)


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 1)])
def test_a_question_is_asked_before_the_run_starts(either, shell, answer, code):
    declare(either, ship={"run": "touch shipped", "confirm": "Ship it?"})
    shell.swaw("ship")
    shell.shows("Ship it? [y/N]")
    assert not either.run_ids()
    shell.type(answer + "\n")
    shell.ends_with(code)
    assert (either.root / "shipped").exists() == (code == 0)


@pytest.mark.slow
def test_ctrl_c_on_a_service_is_an_interrupt_though_it_exits_with_0(either, shell):
    declare(either, web={"run": f"trap 'exit 0' INT; {WAIT}", "ready": {"log": "waiting"}})
    shell.swaw("web")
    shell.shows("waiting")
    shell.type("\x03")
    shell.is_interrupted()


@pytest.mark.slow
def test_fg_after_bg_gives_the_task_the_keyboard(either, shell):
    declare(either, ask='echo $$ > pid; echo waiting; read word; echo "got $word"')
    shell.swaw("ask")
    shell.shows("waiting")
    module = module_of(either)
    shell.type("\x1a")
    shell.until(lambda: module.status() == psutil.STATUS_STOPPED and shell.has_its_modes())
    shell.type("bg\n")
    shell.until(lambda: module.status() != psutil.STATUS_STOPPED)
    shell.type("fg; echo code=$?\n")
    shell.until(lambda: not shell.has_its_modes())
    shell.type("this\n")
    shell.ends_with(0)
    assert "got this" in shell.text


@pytest.mark.slow
def test_a_job_in_the_background_leaves_the_keyboard_alone(either, shell):
    declare(either, eat=f"cat; {WAIT}")
    shell.type(f"{' '.join(SWAW)} eat &\n")
    shell.shows("waiting")
    assert shell.has_its_modes()
    shell.type("touch go; wait $!; echo code=$?\n")
    shell.ends_with(0)


@pytest.mark.slow
def test_keys_that_the_task_did_not_read_go_to_the_shell(either, shell):
    shell.type(
        f"{sys.executable} -c 'import fcntl as f, termios as t; f.ioctl(0, t.TIOCSTI, b\" \")'"
    )
    shell.type("; echo allowed=$?.\n")
    shell.until(lambda: "allowed=0." in shell.text or "allowed=1." in shell.text)
    if "allowed=1." in shell.text:
        pytest.skip("this system lets no program put keys back")
    declare(either, wait=WAIT)
    shell.swaw("wait")
    shell.shows("waiting")
    shell.type("echo next=$((3+4))\n")
    shell.shows("next=$")
    either.write("go", "")
    shell.shows("next=7")


@pytest.mark.slow
def test_a_line_feed_of_a_full_screen_program_keeps_its_column(either, shell):
    declare(either, draw=r"stty -onlcr; printf 'ab\ncd\r\n'")
    shell.swaw("draw")
    shell.ends_with(0)
    assert "ab\n  cd" in shell.text


@pytest.mark.slow
def test_much_output_on_a_terminal_is_stored_exactly(either, shell):
    declare(either, many="seq 3000")
    shell.swaw("many")
    shell.ends_with(0)
    (log,) = either.runs.rglob("*.stdout")
    assert log.read_bytes() == "".join(f"{number + 1}\n" for number in range(3000)).encode()


@pytest.mark.slow
def test_ctrl_c_ends_a_task_of_one_command_and_its_watch(either, shell):
    either.write("wait.sh", WAIT)
    declare(either, wait={"run": "sh wait.sh", "sources": ["wait.sh"]})
    shell.swaw("wait --watch")
    shell.shows("waiting")
    shell.type("\x03")
    shell.is_interrupted()


@pytest.mark.slow
def test_a_cached_task_can_prompt_and_is_stored_only_if_it_read_no_key(either, shell):
    run = 'echo >> runs; if [ -e ask ]; then echo Word: >/dev/tty; read word; echo "got $word"; fi'
    declare(either, test={"run": run, "cache": True, "sources": ["swaw.toml"]})
    either.write("ask", "")
    shell.swaw("test")
    shell.shows("Word:")
    shell.type("this\n")
    shell.ends_with(0)
    assert "got this" in shell.text
    (either.root / "ask").unlink()
    for code in (7, 8):
        shell.swaw(f"test; (exit {code})")
        shell.ends_with(code)
    assert (either.root / "runs").read_text() == "\n\n"


@pytest.mark.slow
@pytest.mark.parametrize("names", ["a", "a b"])
def test_ctrl_c_stops_the_script_that_called_swaw(either, shell, names):
    declare(either, a=WAIT, b=WAIT)
    shell.type(f"bash -c '{' '.join(SWAW)} {names}; touch next'\n")
    shell.shows("waiting")
    shell.type("\x03")
    shell.is_interrupted()
    assert not (either.root / "next").exists()


@pytest.mark.slow
def test_a_retry_gets_a_file_again_and_never_a_used_pipe(either):
    declare(either, count={"run": "wc -l; test $SWAW_ATTEMPT = 2", "retries": 1})
    with either.write("data", "a\nb\n").open() as data:
        assert either.swaw("count", stdin=data).out.split() == ["2", "2"]
    piped = either.swaw("count", prefix=("sh", "-c", 'cat data | "$@"', "sh"))
    assert piped.code == 1 and "has read the pipe" in piped.err


@pytest.mark.slow
def test_data_for_several_tasks_gets_a_note(either):
    declare(either, a="cat", b="cat")
    with either.write("data", "x").open() as data:
        assert "stdin was not read" in either.swaw("a", "b", stdin=data).err


@pytest.mark.slow
def test_half_a_password_is_not_given_to_the_shell(either, shell):
    declare(either, ask=f"stty -echo; {WAIT}")
    shell.swaw("ask")
    shell.shows("waiting")
    shell.type("hunter")
    wait_until(lambda: not any(fcntl.ioctl(shell.slave, termios.FIONREAD, bytes(4))))
    either.write("go", "")
    shell.ends_with(0)
    assert "hunter" not in shell.text


@pytest.mark.slow
def test_ctrl_z_leaves_the_alternate_screen_and_fg_has_it_drawn_again(either, shell):
    declare(either, edit=rf"trap 'echo redrawn' WINCH; printf '\033[?1049h'; {WAIT}")
    shell.swaw("edit")
    shell.shows("waiting")
    shell.type("\x1a")
    shell.until(lambda: b"\x1b[?1049l" in shell.raw and shell.has_its_modes())
    shell.type("fg; echo code=$?\n")
    shell.shows("redrawn")
    assert shell.raw.count(b"\x1b[?1049h") == 2
    either.write("go", "")
    shell.ends_with(0)


@pytest.mark.slow
def test_under_a_parallel_make_the_keyboard_is_left_to_whoever_reads_it(either, shell):
    declare(either, ask='echo waiting; read word; echo "got $word"')
    shell.type("export MAKEFLAGS='-j2 --jobserver-auth=3,4'\n")
    shell.swaw("ask")
    shell.shows("waiting")
    assert shell.has_its_modes()
    shell.type("this\n")
    shell.shows("got this")


@pytest.mark.slow
def test_the_writer_of_a_pipe_has_the_keyboard_first_and_then_the_task(either, shell):
    run = 'echo waiting; cat; echo Next:; read word </dev/tty; echo "then $word"'
    declare(either, both=run)
    shell.type('(read word; echo "first $word") | ')
    shell.swaw("both")
    shell.shows("waiting")
    assert shell.has_its_modes()
    shell.type("one\n")
    shell.shows("Next:")
    shell.type("two\n")
    shell.ends_with(0)
    assert "first one" in shell.text and "then two" in shell.text
