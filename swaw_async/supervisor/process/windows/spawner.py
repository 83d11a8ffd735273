"""Starts modules on Windows, each in a Job Object and on a hidden console of its own."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing

assert sys.platform == "win32"

import _winapi

from swaw_async.protocol.records import STDERR, STDOUT
from swaw_async.supervisor.process.base import Command, OutputSink
from swaw_async.supervisor.process.windows.child import WindowsChild
from swaw_async.supervisor.process.windows.jobs import JobObject, enable_ctrl_c
from swaw_async.supervisor.process.windows.output import OutputPipe

# Ctrl-C can be sent only to one's own console, and a process has just one. So this program joins
# the module's, by way of the first of the given processes that still lives.
_CTRL_C_SENDER = """
import ctypes, sys
kernel = ctypes.WinDLL("kernel32")
if any(kernel.AttachConsole(int(pid)) for pid in sys.argv[1:]):
    kernel.SetConsoleCtrlHandler(None, True)
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""
_MOST_CANDIDATES = 64


def _inheritable(stack: ExitStack, handle: int) -> int:
    """Makes a handle inheritable, and closes our copy once the child has its own."""
    stack.callback(_winapi.CloseHandle, handle)
    os.set_handle_inheritable(handle, True)
    return handle


def _open_null() -> int:
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    return _winapi.CreateFile("NUL", access, 3, 0, _winapi.OPEN_EXISTING, 0, 0)


def _send_ctrl_c(job: JobObject) -> None:
    # A virtual environment's python.exe is a launcher, whose child would open a console window.
    python = getattr(sys, "_base_executable", sys.executable)
    pids = map(str, job.members()[:_MOST_CANDIDATES])
    argv = (python, "-I", "-S", "-c", _CTRL_C_SENDER, *pids)
    sender = Command(argv, os.path.dirname(python), os.environ)
    with ExitStack() as copies:
        null = _inheritable(copies, _open_null())
        _winapi.CloseHandle(job.start(sender, (null,) * 3, subprocess.DETACHED_PROCESS))


class WindowsSpawner:
    def __init__(self) -> None:
        self._children: set[WindowsChild] = set()

    def capacity(self) -> int | None:
        """Windows has no limit on handles that a Run could reach."""
        return None

    def guard(self, lock_descriptor: int) -> Callable[[], None]:
        """Needs no guardian: our death closes the jobs in the same step that frees the lock."""
        return lambda: None

    def keep_notes(self, keep: Callable[[bytes], None]) -> None:
        """There are none, as no child outlives its job."""

    def spawn(self, command: Command, output: OutputSink) -> WindowsChild:
        with ExitStack() as on_failure, ExitStack() as copies:
            job = on_failure.enter_context(closing(JobObject()))
            pipes = [on_failure.enter_context(closing(OutputPipe(one))) for one in (STDOUT, STDERR)]
            stdout, stderr = (_inheritable(copies, pipe.open_writing_end()) for pipe in pipes)
            handles = (_inheritable(copies, _open_null()), stdout, stderr)
            process = job.start(command, handles, subprocess.CREATE_NO_WINDOW)
            on_failure.pop_all()
        child = WindowsChild(job, process, pipes, output, _send_ctrl_c, self._children.discard)
        self._children.add(child)
        return child

    def close(self) -> None:
        for child in list(self._children):
            child.close()


def open_platform_spawner() -> AbstractContextManager[WindowsSpawner]:
    enable_ctrl_c()
    return closing(WindowsSpawner())
