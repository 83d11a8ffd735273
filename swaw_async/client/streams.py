"""This process's standard streams and signals, for the thin client and for `--no-host` alike."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signals
else:
    import _signal as signals  # `signal` would import `enum`.

__all__ = ["CLOSED_OUTPUT", "signals"]

# SIGPIPE's number, which stands for a closed output on Windows too.
CLOSED_OUTPUT = 13


def fill_standard_descriptors() -> None:
    """Opens any of 0, 1 and 2 that is closed, or a socket or a journal would take its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def measure_terminal() -> tuple[bool, bool, int, int]:
    """Whether stdout and stderr are terminals, and the columns and rows."""
    for descriptor in (2, 1):
        try:
            columns, rows = os.get_terminal_size(descriptor)
        except OSError:
            continue
        return os.isatty(1), os.isatty(2) and _is_in_foreground(), columns or 80, rows or 24
    return False, False, 80, 24


def _is_in_foreground() -> bool:
    """Whether we may draw. A job in the background would draw over the shell's prompt."""
    try:
        return sys.platform == "win32" or os.tcgetpgrp(2) == os.getpgrp()
    except OSError:
        return True


def interrupting_signals() -> list[int]:
    numbers: list[int] = [signals.SIGINT, signals.SIGTERM]
    if sys.platform == "win32":
        numbers.append(signals.SIGBREAK)
    elif signals.getsignal(signals.SIGHUP) != signals.SIG_IGN:  # `nohup` has it ignored.
        numbers.append(signals.SIGHUP)
    return numbers


def write_fully(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[_write(descriptor, rest) :]
        except BlockingIOError:  # Whoever shares the descriptor made it non-blocking.
            import select

            select.select([], [descriptor], [])


if sys.platform == "win32":
    from swaw_async.client.windows_console import write as _write
else:
    _write = os.write
