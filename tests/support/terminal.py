"""A real pseudo-terminal, and the screen that a terminal would show for what is written to it."""

import contextlib
import os
import select
import struct
import time

import pyte
import pytest

fcntl = pytest.importorskip("fcntl")
termios = pytest.importorskip("termios")


class Pty:
    def __init__(self, columns=80, rows=24):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""

    @property
    def lines(self):
        """What is on the screen, without the empty lines."""
        return [line.rstrip() for line in self.screen.display if line.strip()]

    @property
    def text(self):
        """What has scrolled by, and the screen."""
        columns = range(self.screen.columns)
        above = ["".join(row[x].data for x in columns).rstrip() for row in self.screen.history.top]
        return "\n".join(above + self.lines)

    def read(self):
        while select.select([self.master], [], [], 0.02)[0]:
            data = os.read(self.master, 65536)
            self.raw += data
            self._stream.feed(data)
            if len(data) < 1024:
                break

    def until(self, condition):
        """The limit only turns a hang into a failure."""
        deadline = time.monotonic() + 30
        while self.read() or not condition():
            assert time.monotonic() < deadline, self.text

    def shows(self, text):
        self.until(lambda: any(text in line for line in self.lines))

    def finish(self, process):
        self.until(lambda: process.poll() is not None)
        self.until(lambda: not select.select([self.master], [], [], 0)[0])
        return process.returncode

    def type(self, keys):
        os.write(self.master, keys.encode())

    def close(self):
        for descriptor in (self.master, self.slave):
            with contextlib.suppress(OSError):
                os.close(descriptor)
