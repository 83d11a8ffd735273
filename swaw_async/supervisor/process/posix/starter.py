"""Starts one process as the leader of a new session: a quick way, and `subprocess.Popen`."""

import functools
import itertools
import os
import subprocess
import sys
import threading
from typing import Protocol

assert sys.platform != "win32"

from swaw_async.supervisor.process.base import Command

# The function behind Popen is private, so it is called only where its arguments are known.
_LAST_ARGUMENTS = {
    (3, 11): (True,),  # allow_vfork
    (3, 12): (True,),
    (3, 13): (True,),
    (3, 14): (),
}.get(sys.version_info[:2])
_REMEMBERED_VARIABLES = 1024


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    def wait(self) -> int:
        """Reaps it, from any thread. The exit code, or minus the number of a signal."""


class Starter:
    def start(self, command: Command, stdin: int, stdout: int, stderr: int) -> Process:
        # Without a preexec_fn, Popen uses vfork, whose cost does not grow with our memory.
        return subprocess.Popen(
            command.argv,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=command.directory,
            env=command.environment,
            start_new_session=True,
            umask=-1 if command.umask is None else command.umask,
        )


class _BareProcess:
    __slots__ = ("_code", "_lock", "pid")

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None
        self._lock = threading.Lock()

    def wait(self) -> int:
        with self._lock:
            if self._code is None:
                try:
                    self._code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                except ChildProcessError:  # SIGCHLD is ignored. Popen also answers 0.
                    self._code = 0
            return self._code


def _encode_variable(name: str, value: str) -> bytes:
    if "=" in name:
        raise ValueError("illegal environment variable name")
    return os.fsencode(f"{name}={value}")


class QuickStarter(Starter):
    """Makes the call that Popen would make, without encoding the same variables for every node."""

    def __init__(self, last_arguments: tuple[bool, ...]) -> None:
        from _posixsubprocess import fork_exec

        self._fork_exec = fork_exec
        self._last_arguments = last_arguments
        self._encode = functools.lru_cache(_REMEMBERED_VARIABLES)(_encode_variable)

    def start(self, command: Command, stdin: int, stdout: int, stderr: int) -> Process:
        # Popen takes over after a failure, which it knows how to explain.
        return self._try(command, stdin, stdout, stderr) or super().start(
            command, stdin, stdout, stderr
        )

    def _try(self, command: Command, stdin: int, stdout: int, stderr: int) -> Process | None:
        argv, directory, environment, umask = command
        variables = list(itertools.starmap(self._encode, environment.items()))
        sys.audit("subprocess.Popen", argv[0], argv, directory, environment)
        # It closes at the exec. Bytes in it mean that the child never got there.
        reader, writer = os.pipe()
        try:
            try:
                if min(reader, stdin, stdout, stderr) <= 2:
                    return None
                arguments = (
                    *(argv, (os.fsencode(argv[0]),), True, (writer,), directory, variables),
                    *(stdin, -1, -1, stdout, -1, stderr, reader, writer),
                    *(True, True, -1),  # Restore signals; a new session; no other group.
                    *(None, None, None, -1 if umask is None else umask, None),
                )
                pid = self._fork_exec(*arguments, *self._last_arguments)  # type: ignore[arg-type]
            finally:
                os.close(writer)
            process = _BareProcess(pid)
            if not os.read(reader, 1):
                return process
            process.wait()
            return None
        finally:
            os.close(reader)


def best_starter() -> Starter:
    is_known = sys.platform == "linux" and sys.implementation.name == "cpython"
    return QuickStarter(_LAST_ARGUMENTS) if is_known and _LAST_ARGUMENTS is not None else Starter()
