"""Starts one process as the leader of a new session: a quick way, and `subprocess.Popen`."""

import contextlib
import functools
import itertools
import os
import subprocess
import sys

assert sys.platform != "win32"

from swaw_async.supervisor.process.base import Command
from swaw_async.supervisor.process.posix.leader import Leader

# The function behind Popen is private, so it is called only where its arguments are known.
_LAST_ARGUMENTS = {
    (3, 11): (True,),  # allow_vfork
    (3, 12): (True,),
    (3, 13): (True,),
    (3, 14): (),
}.get(sys.version_info[:2])
_REMEMBERED_VARIABLES = 1024


class Starter:
    def start(self, command: Command, stdin: int, stdout: int, stderr: int) -> Leader:
        # Without a preexec_fn, Popen uses vfork, whose cost does not grow with our memory.
        process = subprocess.Popen(
            command.argv,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=command.directory,
            env=command.environment,
            start_new_session=True,
            umask=-1 if command.umask is None else command.umask,
        )
        process.returncode = 0  # A Popen without one reaps its child once it is dropped.
        return Leader(process.pid)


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

    def start(self, command: Command, stdin: int, stdout: int, stderr: int) -> Leader:
        if leader := self._fork_and_exec(command, stdin, stdout, stderr):
            return leader
        # Popen takes over after a failure, which it knows how to explain.
        return super().start(command, stdin, stdout, stderr)

    def _fork_and_exec(self, command: Command, stdin: int, out: int, err: int) -> Leader | None:
        argv, directory, environment, umask = command
        variables = list(itertools.starmap(self._encode, environment.items()))
        sys.audit("subprocess.Popen", argv[0], argv, directory, environment)
        # This pipe closes at the exec. Bytes in it mean that the child never got there.
        reader, writer = os.pipe()
        try:
            try:
                if min(reader, stdin, out, err) <= 2:
                    return None
                arguments = (
                    *(argv, (os.fsencode(argv[0]),), True, (writer,), directory, variables),
                    *(stdin, -1, -1, out, -1, err, reader, writer),
                    *(True, True, -1),  # Restore signals; a new session; no other group.
                    *(None, None, None, -1 if umask is None else umask, None),
                )
                pid = self._fork_exec(*arguments, *self._last_arguments)  # type: ignore[arg-type]
            finally:
                os.close(writer)
            if not os.read(reader, 1):
                return Leader(pid)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)
            return None
        finally:
            os.close(reader)


def best_starter() -> Starter:
    is_known = sys.platform == "linux" and sys.implementation.name == "cpython"
    return QuickStarter(_LAST_ARGUMENTS) if is_known and _LAST_ARGUMENTS is not None else Starter()
