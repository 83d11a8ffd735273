"""The caller's stdin, keyboard and job control, for the thin client and `--no-host` alike."""

import os
import stat
import sys

from swaw_async.client.streams import signals

assert sys.platform != "win32"


def stdin_is_a_stream() -> bool:
    """Whether stdin is a pipe, a socket or a file, and so neither a terminal nor /dev/null."""
    return not stat.S_ISCHR(os.fstat(0).st_mode)


def stdout_is_a_pipe() -> bool:
    mode = os.fstat(1).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def open_keyboard() -> int | None:
    """Our terminal, for reading without blocking. A job in the background has none."""
    try:
        # macOS cannot wait for /dev/tty to become readable.
        path = os.ttyname(2) if sys.platform == "darwin" else "/dev/tty"
        keyboard = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return None
    try:
        if os.tcgetpgrp(keyboard) == os.getpgrp():
            return keyboard
    except OSError:
        pass
    os.close(keyboard)
    return None


def open_descriptors() -> list[int]:
    """A copy of stdin, and then the keyboard if there is one."""
    keyboard = open_keyboard()
    return [os.dup(0)] if keyboard is None else [os.dup(0), keyboard]


def can_be_suspended() -> bool:
    return signals.getsignal(signals.SIGTSTP) != signals.SIG_IGN


def suspend() -> bool:
    """Stops this process as Ctrl-Z would. Says whether it goes on in the foreground."""
    handler = signals.signal(signals.SIGTSTP, signals.SIG_DFL)
    signals.raise_signal(signals.SIGTSTP)
    signals.signal(signals.SIGTSTP, handler)
    if (keyboard := open_keyboard()) is not None:
        os.close(keyboard)
    return keyboard is not None
