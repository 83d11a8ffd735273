"""The caller's stdin, keyboard and job control, for the thin client and `--no-host` alike."""

import os
import stat
import sys
import time

from swaw_async.client.streams import signals

assert sys.platform != "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from swaw_async.client.screen import Screen

_FOREGROUND_POLL_SECONDS = 0.1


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


def has_keyboard() -> bool:
    if (keyboard := open_keyboard()) is not None:
        os.close(keyboard)
    return keyboard is not None


def suspend(screen: "Screen | None", go_on: "Callable[[bool], object]") -> None:
    """Stops this process as Ctrl-Z would, and then says whether it goes on in the foreground.

    After `bg`, a later `fg` sends no signal. So a thread looks for it, and calls `go_on` again.
    """
    import threading

    def wait_for_foreground() -> None:
        while not has_keyboard():
            time.sleep(_FOREGROUND_POLL_SECONDS)
        if screen is not None:
            screen.come_back()
        go_on(True)

    if screen is not None:
        screen.leave()
    handler = signals.signal(signals.SIGTSTP, signals.SIG_DFL)
    signals.raise_signal(signals.SIGTSTP)
    signals.signal(signals.SIGTSTP, handler)
    if has_keyboard():
        wait_for_foreground()
    else:
        go_on(False)
        threading.Thread(target=wait_for_foreground, daemon=True).start()


def die_of_ctrl_c(was_taken: bool) -> None:
    """On a terminal, ends this process by SIGINT, which tells a shell to stop its loop or script.

    `was_taken` says that the key went to a module, so that the rest of our job has not had it yet.
    """
    # A program that gives swaw a terminal of its own has no loop to stop, and expects 130.
    if os.getsid(0) == os.getpid():
        return
    if (was_taken or os.isatty(0) or os.isatty(2)) and has_keyboard():
        signals.signal(signals.SIGINT, signals.SIG_DFL)
        os.kill(0 if was_taken else os.getpid(), signals.SIGINT)


def give_back(keys: bytes) -> None:
    """Puts keys that no module has read back into the terminal's input, if the system allows it."""
    import contextlib
    import fcntl
    import termios

    if (keyboard := open_keyboard()) is not None:
        with contextlib.suppress(OSError):
            for key in keys:
                fcntl.ioctl(keyboard, termios.TIOCSTI, bytes([key]))
        os.close(keyboard)
