"""Pausing one call, as Ctrl-Z does, while the other calls of this process go on."""

from collections.abc import Callable
from contextvars import ContextVar


class Pause:
    """Tells the timers and processes of one call when it is paused, and when it goes on."""

    def __init__(self) -> None:
        self.is_paused = False
        self._followers: dict[Callable[[bool], None], None] = {}

    def follow(self, follower: Callable[[bool], None]) -> None:
        """Calls `follower(is_paused)` at each change, and at once during a pause."""
        self._followers[follower] = None
        if self.is_paused:
            follower(True)

    def unfollow(self, follower: Callable[[bool], None]) -> None:
        self._followers.pop(follower, None)

    def set(self, is_paused: bool) -> None:
        if is_paused != self.is_paused:
            self.is_paused = is_paused
            for follower in list(self._followers):
                follower(is_paused)


# The command line sets this for a call, and every task and callback of the call inherits it.
current_pause: ContextVar[Pause | None] = ContextVar("current_pause", default=None)
