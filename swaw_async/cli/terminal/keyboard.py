"""Passes the caller's keys and window size to the pseudo-terminal of one module."""

import contextlib
import os
import sys
import termios
from collections.abc import Callable, Iterator
from typing import Any

from swaw_async.cli.job import Job
from swaw_async.system.streams import Pty
from swaw_async.system.timers import (
    Timer,
    call_later,
    stop_watching,
    watch_readable,
    watch_writable,
)

assert sys.platform != "win32"

_IFLAG, _OFLAG, _LFLAG, _KEYS = 0, 1, 3, 6
# So many Ctrl-C in a row interrupt the Run, whatever the module makes of them.
_INSISTING_PRESSES = 3
_TURN_POLL_SECONDS = 0.02


def _never_waiting(terminal: int) -> list[Any]:
    """Modes in which a read gives what is there, even half a line, or else nothing."""
    modes = termios.tcgetattr(terminal)
    modes[_LFLAG] &= ~termios.ICANON
    modes[_KEYS][termios.VMIN] = modes[_KEYS][termios.VTIME] = 0
    return modes


@contextlib.contextmanager
def open_pty(columns: int, rows: int, modes: list[Any] | None = None) -> Iterator[Pty]:
    """A pseudo-terminal with these modes. Without any it has no keyboard, and reads as empty."""
    pty = Pty(*os.openpty())
    try:
        if modes is None:
            modes = _never_waiting(pty.slave)
        modes[_OFLAG] |= termios.OPOST | termios.ONLCR
        termios.tcsetattr(pty.slave, termios.TCSANOW, modes)
        termios.tcsetwinsize(pty.slave, (rows, columns))
        os.set_blocking(pty.master, False)
        yield pty
    finally:
        os.close(pty.master)
        os.close(pty.slave)


def _passing_modes(keyboard: int) -> list[Any]:
    """Modes in which every key is read as it is, but for Ctrl-Z, which still stops the job."""
    modes = termios.tcgetattr(keyboard)
    modes[_IFLAG] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON)
    modes[_LFLAG] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
    keys = modes[_KEYS]
    keys[termios.VINTR] = keys[termios.VQUIT] = os.fpathconf(keyboard, "PC_VDISABLE")
    keys[termios.VMIN], keys[termios.VTIME] = 1, 0
    return modes


class KeyRelay:
    """Holds the caller's keyboard for one module, whenever the job is in the foreground."""

    def __init__(
        self,
        job: Job,
        keyboard: int,
        pty: Pty,
        interrupt: Callable[[], None],
        is_service: bool,
        is_shared: Callable[[], bool],
    ) -> None:
        """`is_shared` says whether another program of the job may be using the keyboard."""
        self._is_shared = is_shared
        self._first_modes = termios.tcgetattr(pty.slave)
        self._next_look: Timer | None = None
        self._job, self._keyboard, self.pty, self._interrupt = job, keyboard, pty, interrupt
        self._presses_to_interrupt = 1 if is_service else _INSISTING_PRESSES
        # How often Ctrl-C was pressed since the last other key.
        self._presses = 0
        self._was_paused = False
        self._unsent = b""
        # Whether the last keys were typed without an echo, as a password is.
        self._is_hidden = False
        # How many keys the module has taken. Until its end, this counts all that were typed.
        self.keys_read = 0
        # While the keyboard is held: the modes that it had, and those that we gave it.
        self._modes: tuple[list[Any], list[Any]] | None = None

    def __enter__(self) -> "KeyRelay":
        self._job.on_resize = self._resize
        self._on_pause(self._job.pause.is_paused)
        self._job.pause.follow(self._on_pause)
        return self

    def __exit__(self, *_: object) -> None:
        self._job.on_resize = None
        self._job.pause.unfollow(self._on_pause)
        self._release()
        stop_watching(self.pty.master)
        keys = self._unread_keys()
        self.keys_read -= len(keys)
        if self._job.give_back and keys and not self._is_hidden:
            self._job.give_back(keys)
        if 0 < self._presses < self._presses_to_interrupt:  # Ctrl-C has ended the module.
            self._interrupt()

    def _unread_keys(self) -> bytes:
        """What was typed ahead, and so was meant for whatever comes after the module."""
        try:
            termios.tcsetattr(self.pty.slave, termios.TCSANOW, _never_waiting(self.pty.slave))
            os.set_blocking(self.pty.slave, False)
            return os.read(self.pty.slave, 4096).replace(b"\0", b"")  # Ctrl-D is kept as NUL.
        except (termios.error, OSError):
            return b""

    def _on_pause(self, is_paused: bool) -> None:
        if is_paused:
            self._release()
        elif self._job.is_in_foreground:
            if self._was_paused:
                # A change of size has a full-screen program draw itself again.
                rows, columns = termios.tcgetwinsize(self.pty.master)
                termios.tcsetwinsize(self.pty.master, (rows + 1, columns))
            self._hold()
        self._was_paused = is_paused

    def _hold(self) -> None:
        # A module that has changed its terminal's modes, as for a password, needs keys now.
        if self._is_shared() and termios.tcgetattr(self.pty.slave) == self._first_modes:
            self._next_look = call_later(_TURN_POLL_SECONDS, self._hold)
            return
        with contextlib.suppress(termios.error, OSError):  # The terminal has hung up.
            before = termios.tcgetattr(self._keyboard)
            termios.tcsetattr(self._keyboard, termios.TCSANOW, _passing_modes(self._keyboard))
            self._modes = before, termios.tcgetattr(self._keyboard)
            watch_readable(self._keyboard, self._read)
            self._resize()

    def _release(self) -> None:
        if self._next_look is not None:
            self._next_look.cancel()
        if self._modes is None:
            return
        (before, ours), self._modes = self._modes, None
        stop_watching(self._keyboard)
        with contextlib.suppress(termios.error):
            # A shell that has the terminal back already has set modes of its own.
            if termios.tcgetattr(self._keyboard) == ours:
                termios.tcsetattr(self._keyboard, termios.TCSANOW, before)

    def _resize(self) -> None:
        with contextlib.suppress(termios.error):
            termios.tcsetwinsize(self.pty.master, termios.tcgetwinsize(self._keyboard))

    def _read(self) -> None:
        try:
            keys = os.read(self._keyboard, 4096)
        except BlockingIOError:
            return
        except OSError:
            keys = b""
        if not keys:
            self._release()
            return
        modes = termios.tcgetattr(self.pty.slave)
        self._is_hidden = not modes[_LFLAG] & termios.ECHO
        self._count_presses(keys, modes)
        self.keys_read += len(keys)
        self._unsent += keys
        watch_writable(self.pty.master, self._send)

    def _send(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._unsent = self._unsent[os.write(self.pty.master, self._unsent) :]
        if not self._unsent:
            stop_watching(self.pty.master)

    def _count_presses(self, keys: bytes, modes: list[Any]) -> None:
        # For a program that reads raw keys, such as an editor, Ctrl-C is a key like any other.
        ctrl_c = (
            ord((self._job.terminal_modes or modes)[_KEYS][termios.VINTR])
            if modes[_LFLAG] & termios.ISIG
            else None
        )
        for key in keys:
            if ctrl_c and key == ctrl_c:  # A key that is turned off is 0.
                self._presses += 1
                if self._presses >= self._presses_to_interrupt:
                    self._interrupt()
            elif key not in b"\r\n":
                self._presses = 0


@contextlib.contextmanager
def open_module_terminal(
    job: Job,
    keyboard: int,
    interrupt: Callable[[], None],
    is_service: bool,
    is_shared: Callable[[], bool],
) -> Iterator[KeyRelay]:
    """A pseudo-terminal like the caller's, which gets the caller's keys."""
    try:
        rows, columns = termios.tcgetwinsize(keyboard)
    except termios.error as error:
        raise OSError(*error.args, "the terminal") from None
    with (
        open_pty(columns, rows, job.terminal_modes) as pty,
        KeyRelay(job, keyboard, pty, interrupt, is_service, is_shared) as relay,
    ):
        yield relay


def remember_modes(job: Job, keyboard: int) -> None:
    """Notes the modes now, since a module may start while the shell or another module has them."""
    with contextlib.suppress(termios.error):
        job.terminal_modes = job.terminal_modes or termios.tcgetattr(keyboard)


@contextlib.contextmanager
def echo_restored(job: Job, terminal: int) -> Iterator[None]:
    """Undoes a password prompt that was cut short. Other modes may be those of a pager."""
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            modes = termios.tcgetattr(terminal)
            is_hidden = modes[_LFLAG] & (termios.ICANON | termios.ECHO) == termios.ICANON
            if is_hidden and job.terminal_modes and job.is_in_foreground:
                modes[_LFLAG] |= job.terminal_modes[_LFLAG] & termios.ECHO
                termios.tcsetattr(terminal, termios.TCSANOW, modes)
