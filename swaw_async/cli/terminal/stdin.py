"""Looks at a stdin that is a pipe, a socket or a file, without taking anything from it."""

import fcntl
import os
import select
import stat
import sys
import termios

assert sys.platform != "win32"


def has_data(stdin: int) -> bool:
    try:
        status = os.fstat(stdin)
        if stat.S_ISREG(status.st_mode):
            return status.st_size > os.lseek(stdin, 0, os.SEEK_CUR)
        return any(fcntl.ioctl(stdin, termios.FIONREAD, bytes(4)))
    except OSError:
        return False


def has_ended(stdin: int) -> bool:
    """Whether it is empty, and will stay so."""
    poll = select.poll()
    poll.register(stdin, select.POLLIN)
    return bool(poll.poll(0)) and not has_data(stdin)
