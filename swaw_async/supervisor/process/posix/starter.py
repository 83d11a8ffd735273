"""The leader of a module's session: two ways to start it, and how to wait without reaping it."""

import contextlib
import errno
import fcntl
import functools
import os
import subprocess
import sys
import termios
import time
from collections.abc import Mapping

assert sys.platform != "win32"

from swaw_async.supervisor.process.base import Command, LayeredEnvironment

# The function behind Popen is private, so it is called only where its arguments are known.
_KNOWN_VERSIONS = ((3, 11), (3, 12), (3, 13), (3, 14))
_LAST_ARGUMENTS = (True,) if sys.version_info < (3, 14) else ()  # allow_vfork
_ENCODING = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()


def _waitid(kind: int, number: int, options: int) -> tuple[int, int]:
    """The `si_code` and `si_status` of a child, or zeros if it has nothing to report."""
    if hasattr(os, "waitid"):
        report = os.waitid(kind, number, options)
        return (report.si_code, report.si_status) if report else (0, 0)
    # macOS has the call, but Python offers it there only from 3.13.
    import ctypes

    siginfo = (ctypes.c_int * 32)()
    while ctypes.CDLL(None, use_errno=True).waitid(kind, number, siginfo, options):
        if (error := ctypes.get_errno()) != errno.EINTR:
            raise OSError(error, os.strerror(error))
    return siginfo[2], siginfo[5 if sys.platform == "darwin" else 6]


class Leader:
    """A child of ours. Until it is reaped, no other process, group or session gets its number."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.pidfd: int | None = None
        self._code: int | None = None
        self._is_reaped = False

    def _read_status(self, options: int) -> None:
        """Notes the exit code, or that the process is no longer our child."""
        target = (os.P_PID, self.pid)
        if sys.platform == "linux" and self.pidfd is not None:
            target = (os.P_PIDFD, self.pidfd)
        try:
            cause, status = _waitid(*target, os.WEXITED | options)
        except ChildProcessError:  # The program around us ignores SIGCHLD, or reaps for itself.
            self._is_reaped = True
            return
        if self._code is None and cause in (os.CLD_EXITED, os.CLD_KILLED, os.CLD_DUMPED):
            self._code = status & 0xFF if cause == os.CLD_EXITED else -status
        elif self._code is None and not options & os.WNOHANG:
            time.sleep(0.02)  # macOS also reports a child that is only suspended.

    def holds_its_number(self) -> bool:
        if not self._is_reaped:
            self._read_status(os.WNOWAIT | os.WNOHANG)
        return not self._is_reaped

    def wait(self) -> int:
        """Waits, in any thread, for the exit code or minus the number of a signal.

        It does not reap. If somebody else has, the code is lost: like Popen, it then answers 0.
        """
        while self._code is None and not self._is_reaped:
            self._read_status(os.WNOWAIT)
        return 0 if self._code is None else self._code

    def reap(self) -> None:
        """Gives up the number, if the process has exited."""
        if not self._is_reaped:
            self._read_status(os.WNOHANG)
        self._is_reaped |= self._code is not None


class Starter:
    def start(self, command: Command, stdin: int, stdout: int, stderr: int) -> Leader:
        take_terminal = None
        if terminal := command.streams.controlling:
            take_terminal = functools.partial(fcntl.ioctl, terminal.slave, termios.TIOCSCTTY, 0)
        # Without a preexec_fn, Popen uses vfork, whose cost does not grow with our memory.
        process = subprocess.Popen(
            command.argv,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=command.directory,
            env=command.environment,
            start_new_session=True,
            preexec_fn=take_terminal,
            umask=-1 if command.umask is None else command.umask,
        )
        process.returncode = 0  # A Popen without one reaps its child once it is dropped.
        return Leader(process.pid)


def _encode_variables(variables: Mapping[str, str]) -> dict[str, bytes]:
    if "=" in "".join(variables):
        raise ValueError("illegal environment variable name")
    return {name: f"{name}={value}".encode(*_ENCODING) for name, value in variables.items()}


class QuickStarter(Starter):
    """Makes the call that Popen would make, without encoding the same variables for every node."""

    def __init__(self) -> None:
        from _posixsubprocess import fork_exec

        self._fork_exec = fork_exec
        self._base: Mapping[str, str] = {}
        self._encoded_base: dict[str, bytes] = {}

    def _encode(self, environment: Mapping[str, str]) -> list[bytes]:
        if not isinstance(environment, LayeredEnvironment):
            return list(_encode_variables(environment).values())
        if environment.base is not self._base:
            self._encoded_base = _encode_variables(environment.base)
            self._base = environment.base
        return list((self._encoded_base | _encode_variables(environment.own)).values())

    def start(self, command: Command, stdin: int, stdout: int, stderr: int) -> Leader:
        if leader := self._fork_and_exec(command, stdin, stdout, stderr):
            return leader
        # Popen takes over after a failure, which it knows how to explain.
        return super().start(command, stdin, stdout, stderr)

    def _fork_and_exec(self, command: Command, stdin: int, out: int, err: int) -> Leader | None:
        argv, directory, environment, umask, streams = command
        if streams.controlling:
            return None
        variables = self._encode(environment)
        sys.audit("subprocess.Popen", argv[0], argv, directory, environment)
        # This pipe closes at the exec. Bytes in it mean that the child never got there.
        reader, writer = os.pipe()
        try:
            try:
                if min(reader, stdin, out, err) <= 2:
                    return None
                arguments = (
                    *(argv, (argv[0].encode(*_ENCODING),), True, (writer,), directory, variables),
                    *(stdin, -1, -1, out, -1, err, reader, writer),
                    *(True, True, -1),  # Restore signals; a new session; no other group.
                    *(None, None, None, -1 if umask is None else umask, None),
                )
                pid = self._fork_exec(*arguments, *_LAST_ARGUMENTS)  # type: ignore[arg-type]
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
    return QuickStarter() if is_known and sys.version_info[:2] in _KNOWN_VERSIONS else Starter()
