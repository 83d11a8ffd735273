"""Modules for the portable tests, and Ctrl-C on any platform."""

import shutil
import signal
import subprocess
import sys

import pytest

from tests.support import is_alive, wait_until

WINDOWS = sys.platform == "win32"
# On Windows, Ctrl-C goes to a whole console, so swaw must not share the tests' own.
INTERRUPTIBLE = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {}
# Under Wine 8, a script hangs if it starts a program before its last command, or has `$(...)`.
needs_sh = pytest.mark.skipif(not shutil.which("sh"), reason="needs sh on PATH")

PRELUDE = """
import os, signal, sys, time
def note(name, text=""):
    with open(os.path.join(os.environ["P"], name), "a") as file:
        print(text, file=file)
def has(name):
    return os.path.exists(os.path.join(os.environ["P"], name))
def idle():
    for _ in range(3000):
        time.sleep(0.05)
def start_grandchild():
    import subprocess
    code = "import os, time; os.write(2, b'.'); time.sleep(150)"
    child = subprocess.Popen([sys.executable, "-S", "-c", code], stderr=subprocess.PIPE)
    child.stderr.read(1)  # While it is starting, it could miss a Ctrl-C.
    note("pids", f"{os.getpid()} {child.pid}")
"""

_PRESS = """
import ctypes, sys
kernel = ctypes.WinDLL("kernel32")
assert kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def node(project, name, code="", **flow):
    """A node that runs Python through the built-in `exec`."""
    project.exec(name, sys.executable, "-S", "-c", PRELUDE + code, **flow)


def press_ctrl_c(process):
    if not WINDOWS:
        return process.send_signal(signal.SIGINT)
    return subprocess.run(
        [sys.executable, "-c", _PRESS, str(process.pid)],
        creationflags=subprocess.DETACHED_PROCESS,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )


def noted_pids(project):
    return [int(pid) for pid in project.wait_for("pids").split()]


def wait_until_dead(pids):
    wait_until(lambda: not any(map(is_alive, pids)), 20)
