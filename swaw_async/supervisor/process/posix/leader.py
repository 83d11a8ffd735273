"""The first process of a module's session, whose exit is noticed long before it is reaped."""

import errno
import os
import sys
import time

assert sys.platform != "win32"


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
