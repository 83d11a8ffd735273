"""Looks at a stdin that is a pipe, a socket or a file, without taking anything from it."""

import errno
import fcntl
import os
import select
import stat
import sys
import termios

assert sys.platform != "win32"


def bytes_waiting(stdin: int) -> int:
    try:
        status = os.fstat(stdin)
        if stat.S_ISREG(status.st_mode):
            return max(0, status.st_size - os.lseek(stdin, 0, os.SEEK_CUR))
        return int.from_bytes(fcntl.ioctl(stdin, termios.FIONREAD, bytes(4)), sys.byteorder)
    except OSError:
        return 0


def has_ended(stdin: int) -> bool:
    """Whether it is empty, and will stay so."""
    poll = select.poll()
    poll.register(stdin, select.POLLIN)
    return bool(poll.poll(0)) and not bytes_waiting(stdin)


class StartingPoint:
    """Where stdin stood when a node first got it, so that a retry does not get only the rest."""

    def __init__(self, stdin: int) -> None:
        self._stdin = stdin
        self._waiting = bytes_waiting(stdin)
        self._has_ended = has_ended(stdin)
        is_file = stat.S_ISREG(os.fstat(stdin).st_mode)
        self._offset = os.lseek(stdin, 0, os.SEEK_CUR) if is_file else None

    def go_back(self) -> None:
        """Rewinds a file. It raises OSError for a pipe that has been read."""
        if self._offset is not None:
            os.lseek(self._stdin, self._offset, os.SEEK_SET)
        elif bytes_waiting(self._stdin) < self._waiting or has_ended(self._stdin) > self._has_ended:
            message = "an earlier attempt has read the pipe; to retry, use `< FILE`"
            raise OSError(errno.ESPIPE, message, "stdin")


def has_a_writer(stdin: int) -> bool:
    """Whether stdin is a pipe that some program still has open for writing."""
    poll = select.poll()
    poll.register(stdin, select.POLLHUP)
    return stat.S_ISFIFO(os.fstat(stdin).st_mode) and not poll.poll(0)
