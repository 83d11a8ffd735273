"""The thin client as a shell's job: it lends its descriptors, and reports Ctrl-Z and resizes."""

import _socket
import os
import sys

from swaw_async.client import lending, wire
from swaw_async.client.streams import signals

assert sys.platform != "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from swaw_async.client.screen import Screen


class ClientJob:
    KINDS = (wire.BORROW, wire.UNREAD_KEYS, wire.TOOK_CTRL_C)

    def __init__(self, send: "Callable[[bytes], None]") -> None:
        self._send = send
        self.screen: Screen | None = None
        self._took_ctrl_c = False
        self._restore_modes: Callable[[], None] | None = None

    def announcement(self) -> bytes:
        """The frame that follows the request, if there is anything to lend."""
        is_stream = lending.stdin_is_a_stream()
        if is_stream or any(map(os.isatty, (0, 1, 2))):
            return wire.frame(wire.CAN_LEND, bytes([is_stream, lending.stdout_is_a_pipe()]))
        return b""

    def report_signals(self) -> None:
        if lending.can_be_suspended():
            signals.signal(signals.SIGTSTP, self._suspend)
        signals.signal(signals.SIGWINCH, lambda *_: self._send(wire.frame(wire.RESIZED)))

    def _suspend(self, *_: object) -> None:
        self._send(wire.frame(wire.PAUSED))
        lending.suspend(self.screen, self._report_going_on)

    def _report_going_on(self, is_in_foreground: bool) -> None:
        self._send(wire.frame(wire.CONTINUED, wire.u32(is_in_foreground)))

    def obey(self, kind: int, payload: bytes) -> None:
        if kind == wire.BORROW:
            self._lend(payload)
        elif kind == wire.UNREAD_KEYS:
            lending.give_back(payload)
        else:
            self._took_ctrl_c = True

    def end(self, interrupts: list[int]) -> None:
        """Dies of a Ctrl-C that has ended the call."""
        if self._took_ctrl_c or interrupts[:1] == [signals.SIGINT]:
            lending.die_of_ctrl_c(self._took_ctrl_c)

    def _lend(self, address: bytes) -> None:
        """Sends the descriptors to the socket on which the host waits for them."""
        descriptors = lending.open_descriptors()
        if len(descriptors) > 1:
            import termios

            from swaw_async.client.screen import Screen

            self.screen = self.screen or (Screen() if os.isatty(1) else None)
            keyboard = os.dup(descriptors[1])
            modes = termios.tcgetattr(keyboard)
            self._restore_modes = lambda: termios.tcsetattr(keyboard, termios.TCSANOW, modes)
        numbers = b"".join([one.to_bytes(4, sys.byteorder) for one in descriptors])
        channel = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        try:
            channel.connect(address)
            channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
        except (FileNotFoundError, ConnectionRefusedError):  # An interrupt has ended the wait.
            pass
        finally:
            channel.close()
            for descriptor in descriptors:
                os.close(descriptor)

    def restore_terminal(self) -> None:
        """Puts back the modes that a host which died may have left changed."""
        if self._restore_modes and lending.has_keyboard():
            self._restore_modes()
