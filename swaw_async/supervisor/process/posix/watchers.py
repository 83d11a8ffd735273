"""Tells when a pipe can be read or a child has exited: a fast way, and a portable one."""

import asyncio
import os
import select
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

assert sys.platform != "win32"

from swaw_async.supervisor.process.posix.starter import Leader


class PortableWatcher:
    """Watches pipes through the event loop, and each child from a thread of its own."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def watch(self, descriptor: int, on_readable: Callable[[int], None]) -> None:
        self._loop.add_reader(descriptor, on_readable, descriptor)

    def unwatch(self, descriptor: int) -> None:
        self._loop.remove_reader(descriptor)

    def watch_exit(self, leader: Leader, on_exit: Callable[[], None]) -> None:
        def wait() -> None:
            leader.wait()
            self._loop.call_soon_threadsafe(on_exit)

        threading.Thread(target=wait, name=f"swaw-wait-{leader.pid}", daemon=True).start()

    def close(self) -> None:
        pass


if sys.platform == "linux":

    class PidfdWatcher(PortableWatcher):
        """Watches pipes and pidfds in one epoll set. `loop.add_reader` costs ten times as much."""

        def __init__(self) -> None:
            super().__init__()
            # This raises unless the system can both open a pidfd and wait for it.
            with open(os.pidfd_open(os.getpid()), "rb", 0) as us, suppress(ChildProcessError):
                os.waitid(os.P_PIDFD, us.fileno(), os.WEXITED)
            self._callbacks: dict[int, Callable[[int], None]] = {}
            self._epoll = select.epoll()
            self._loop.add_reader(self._epoll.fileno(), self._dispatch)

        def _dispatch(self) -> None:
            for descriptor, _ in self._epoll.poll(0, 64):
                if callback := self._callbacks.get(descriptor):
                    callback(descriptor)

        def watch(self, descriptor: int, on_readable: Callable[[int], None]) -> None:
            self._epoll.register(descriptor, select.EPOLLIN)
            self._callbacks[descriptor] = on_readable

        def unwatch(self, descriptor: int) -> None:
            if self._callbacks.pop(descriptor, None):
                self._epoll.unregister(descriptor)

        def watch_exit(self, leader: Leader, on_exit: Callable[[], None]) -> None:
            def exited(pidfd: int) -> None:
                self.unwatch(pidfd)
                on_exit()

            try:
                leader.pidfd = os.pidfd_open(leader.pid)
                self.watch(leader.pidfd, exited)
            except OSError:  # No descriptor is left, and a thread needs none.
                super().watch_exit(leader, on_exit)

        def close(self) -> None:
            self._loop.remove_reader(self._epoll.fileno())
            self._epoll.close()


def best_watcher() -> PortableWatcher:
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):  # Old kernels and some sandboxes have no pidfd.
            return PidfdWatcher()
    return PortableWatcher()
